// Express gives a handler's throw to later error handlers, never to earlier middleware. Every throw and `next(error)`
// passes through its `Layer`, so that is where this listens. Requests that no guard watches are passed on untouched.

type Next = (error?: unknown) => void;

/** Hears of an error, and lets Express go on with it by calling `passOn`. */
type Watcher = (error: unknown, passOn: () => void) => void;

/** An app's router, or a route. */
interface Stack {
  readonly stack?: readonly object[];
}

interface RoutedRequest {
  readonly route?: Stack;
  /** Express 4 has the first, and throws for the second. */
  readonly app?: { readonly _router?: Stack; readonly router?: Stack };
}

type LayerMethod = (this: { handle?: Stack }, ...args: unknown[]) => unknown;

/** Express 5's names, then Express 4's. */
const REQUEST_METHODS = ["handleRequest", "handle_request"];
const ERROR_METHODS = ["handleError", "handle_error"];

const watchers = new WeakMap<object, Watcher>();
const wrapped = new WeakSet<object>();

/** `watcher` hears of an error once for each layer that it passes. */
export function watchErrors(req: object, watcher: Watcher): void {
  const { route, app } = req as RoutedRequest;
  watchers.set(req, watcher);
  wrapLayers(route);
  wrapLayers(app?._router ?? app?.router);
}

function wrapLayers(owner: Stack | undefined): void {
  const layer = owner?.stack?.[0] && (Object.getPrototypeOf(owner.stack[0]) as Record<string, LayerMethod>);
  if (!layer || wrapped.has(layer)) return;
  wrapped.add(layer);
  for (const name of REQUEST_METHODS) if (layer[name]) layer[name] = watchingNext(layer[name]);
  // `res.render` and `res.sendFile` report to the router itself.
  for (const name of ERROR_METHODS) if (layer[name]) layer[name] = watchingError(layer[name]);
}

function watchingNext(handleRequest: LayerMethod): LayerMethod {
  return function (req, res, next) {
    const watcher = watchers.get(req as object);
    if (!watcher) return handleRequest.call(this, req, res, next);
    // A router inside may come from another copy of Express.
    wrapLayers(this.handle);
    return handleRequest.call(this, req, res, (error: unknown) => {
      const passOn = (): void => (next as Next)(error);
      return error && error !== "route" && error !== "router" ? watcher(error, passOn) : passOn();
    });
  };
}

function watchingError(handleError: LayerMethod): LayerMethod {
  return function (error, req, res, next) {
    const passOn = (): unknown => handleError.call(this, error, req, res, next);
    const watcher = watchers.get(req as object);
    return watcher ? watcher(error, passOn) : passOn();
  };
}
