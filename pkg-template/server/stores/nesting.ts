import { builtin } from "./builtin.js";

interface Open {
  readonly outer: Open | undefined;
  readonly isOver: () => boolean;
}

interface Storage {
  getStore(): Open | undefined;
  run<Result>(open: Open, work: () => Result): Result;
}

/** Knows which of a pool's transactions the running code is inside. */
export class Nesting {
  readonly #storage: Storage | undefined;

  constructor() {
    const hooks = builtin<{ AsyncLocalStorage: new () => Storage }>("node:async_hooks");
    this.#storage = hooks && new hooks.AsyncLocalStorage();
  }

  get depth(): number {
    let depth = 0;
    // What a handler leaves running outlives its transaction.
    for (let open = this.#storage?.getStore(); open; open = open.outer) if (!open.isOver()) depth++;
    return depth;
  }

  enclose<Result>(isOver: () => boolean, work: () => Result): Result {
    let outer = this.#storage?.getStore();
    while (outer?.isOver()) outer = outer.outer;
    return this.#storage ? this.#storage.run({ outer, isOver }, work) : work();
  }
}
