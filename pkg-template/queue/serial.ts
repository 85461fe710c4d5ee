import { ignore } from "../driver/callbacks.js";

/** Runs work with the same name one piece at a time, in the order given. */
export class Serial {
  readonly #tails = new Map<string, Promise<void>>();

  run<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const result = this.#tails.get(name)?.then(work) ?? work();
    const tail = result.then(ignore, ignore).then(() => {
      if (this.#tails.get(name) === tail) this.#tails.delete(name);
    });
    this.#tails.set(name, tail);
    return result;
  }
}
