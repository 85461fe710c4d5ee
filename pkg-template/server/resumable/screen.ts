// A Node handler takes `res` for its reader, and stops when that closes. Behind this screen, `res` lasts as long as the run.

import type { NodeResponse } from "../held-response.js";

const HIDDEN = ["finish", "close"];

export class Screen {
  readonly #res: NodeResponse;
  /** Those of Node and of earlier middleware, which hear of the real connection. */
  readonly #earlier: Set<unknown>;
  #hasClosed = false;
  #isUp = true;
  /** Whether the connection is the handler's to destroy. An aborted one must not cut off the end comment. */
  #isHandlers = false;

  /** `onDestroy` is told if the handler destroys `res`, as a pipeline does when its source fails. */
  constructor(res: NodeResponse, onDestroy: (error: unknown) => void) {
    const { emit, destroy } = res;
    this.#res = res;
    this.#earlier = new Set(HIDDEN.flatMap((event) => res.rawListeners(event)));
    res.emit = (event, ...args) => {
      if (!this.#isUp || !HIDDEN.includes(event)) return emit.call(res, event, ...args);
      this.#hasClosed ||= event === "close";
      return this.#tell(event, (listener) => this.#earlier.has(listener));
    };
    res.destroy = (error) => (this.#isHandlers ? destroy.call(res, error) : (onDestroy(error), res));
    for (const name of ["destroyed", "_closed"]) {
      let real: unknown = Reflect.get(res, name);
      const set = (value: unknown): void => void (real = value);
      Object.defineProperty(res, name, { configurable: true, get: () => !this.#isUp && real, set });
    }
  }

  /** The handler has `finished` its stream or been `aborted`, or its answer is `passed_on` as it is. */
  lift(why: "finished" | "aborted" | "passed_on"): void {
    this.#isHandlers = why === "passed_on";
    if (!this.#isUp) return;
    this.#isUp = false;
    if (why === "passed_on" && !this.#hasClosed) return;
    for (const event of why === "finished" ? HIDDEN : ["close"]) {
      const later = this.#res.rawListeners(event).filter((listener) => !this.#earlier.has(listener));
      for (const listener of later) this.#res.off(event, listener);
      // Not within the handler's own call of `end`.
      queueMicrotask(() => later.forEach((listener) => listener.call(this.#res)));
    }
  }

  #tell(event: string, hears: (listener: unknown) => boolean): boolean {
    const listeners = this.#res.rawListeners(event).filter(hears);
    for (const listener of listeners) listener.call(this.#res);
    return listeners.length > 0;
  }
}
