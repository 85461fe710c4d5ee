// Express gives a handler's throw to later error handlers, never to earlier middleware. So each route gets one that takes note.

import type { Thrown } from "./guard.js";

type ErrorHandler = (error: unknown, req: object, res: unknown, next: (error: unknown) => void) => void;

/** Express's `Route`, which has a function for each method, and `all`. */
type Route = { readonly methods?: Record<string, boolean> } & Record<string, (handler: ErrorHandler) => unknown>;

const watchedMethods = new WeakMap<Route, Set<string>>();
const listeners = new WeakMap<object, (error: unknown) => boolean>();

const takeNote: ErrorHandler = (error, req, _res, next) => {
  if (!listeners.get(req)?.(error)) next(error);
};

/**
 * Watches the route that `req` is in, and those that it goes on to. The result tells what has been thrown there.
 * An error that `takes` says yes to goes no further.
 */
export function watchRoutes(
  req: { readonly method: string; route?: unknown },
  takes?: (error: unknown) => boolean,
): () => Thrown | undefined {
  let thrown: Thrown | undefined;
  listeners.set(req, (error) => ((thrown = { error }), takes?.(error) ?? false));
  let current: unknown;
  const enter = (route: unknown): void => watch((current = route) as Route | undefined, req.method.toLowerCase());
  enter(req.route);
  Object.defineProperty(req, "route", { configurable: true, enumerable: true, get: () => current, set: enter });
  return () => thrown;
}

function watch(route: Route | undefined, method: string): void {
  if (!route?.methods) return;
  // Under a name that the route has already, so that it matches no more requests than it did.
  const name = route.methods[method] ? method : "all";
  const names = watchedMethods.get(route) ?? new Set();
  if (!names.has(name)) route[name]?.(takeNote);
  watchedMethods.set(route, names.add(name));
}
