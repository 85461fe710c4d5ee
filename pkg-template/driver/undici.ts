// Node's `fetch` gives up on an answer after five silent minutes, and does not say which hop an error is from. Both are
// matters for its dispatcher.

interface Dispatch {
  readonly origin: unknown;
  readonly path: string;
}

interface Dispatcher {
  dispatch(request: Dispatch, handler: unknown): unknown;
}

/** Where undici keeps the global dispatcher: the second from version 8 on. */
const SLOTS = [Symbol.for("undici.globalDispatcher.1"), Symbol.for("undici.globalDispatcher.2")];
const slots = globalThis as unknown as Record<symbol, Dispatcher | undefined>;

/** One call of `fetch`, as the global dispatcher sees it. A dispatcher that the caller chose is left alone. */
export class Dispatches {
  readonly #url: string;
  #first: Dispatch | undefined;
  #count = 0;

  constructor(url: string) {
    this.#url = url;
  }

  /** Redirects included. It is 0 unless the first was the request itself, as a wrapper of `fetch` may make others. */
  get count(): number {
    const isOwn = this.#first && `${this.#first.origin}${this.#first.path}` === this.#url.split("#")[0];
    return isOwn ? this.#count : 0;
  }

  /** `fetch` picks its dispatcher before it returns. One in `init` would displace one that a `Request` hides. */
  during<Result>(callFetch: () => Result): Result {
    // Node loads undici at the first use of one of its classes.
    if (!slots[SLOTS[0]!]) Reflect.get(globalThis, "Headers");
    const restores = SLOTS.map((slot) => this.#standIn(slot));
    try {
      return callFetch();
    } finally {
      for (const restore of restores) restore?.();
    }
  }

  #standIn(slot: symbol): (() => void) | undefined {
    const real = slots[slot];
    if (!real) return undefined;
    const dispatch: Dispatcher["dispatch"] = (request, handler) => {
      this.#first ??= request;
      this.#count++;
      return real.dispatch({ headersTimeout: 0, bodyTimeout: 0, ...request } as Dispatch, handler);
    };
    const standIn = new Proxy(real, { get: (_, name) => (name === "dispatch" ? dispatch : Reflect.get(real, name)) });
    Reflect.set(slots, slot, standIn);
    return () => void (slots[slot] === standIn && Reflect.set(slots, slot, real));
  }
}
