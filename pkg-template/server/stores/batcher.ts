import { decide } from "../core.js";

/** Gathers what many streams ask at about the same time, for one statement. */
export class Batcher<Item, Result> {
  #waiting: { item: Item; resolve(result: Promise<Result>): void }[] = [];
  #sentAt = -Infinity;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** `send` gives a result for each item, in order. Any caller's will do for all. */
  add(item: Item, send: (items: Item[]) => Promise<Result[]>): Promise<Result> {
    return new Promise((resolve) => {
      const count = this.#waiting.push({ item, resolve });
      const wait = decide((policy) => policy.batchWait(count, performance.now() - this.#sentAt));
      if (wait === 0) this.#flush(send);
      else this.#timer ??= setTimeout(() => this.#flush(send), wait);
    });
  }

  #flush(send: (items: Item[]) => Promise<Result[]>): void {
    clearTimeout(this.#timer);
    [this.#timer, this.#sentAt] = [undefined, performance.now()];
    const batch = this.#waiting.splice(0);
    const results = send(batch.map(({ item }) => item));
    for (const [index, { resolve }] of batch.entries()) resolve(results.then((all) => all[index]!));
  }
}
