import { decide } from "../core.js";

/** Gathers what many streams ask at about the same time, for one statement. */
export class Carpool<Rider, Result> {
  #waiting: { rider: Rider; resolve(result: Promise<Result>): void }[] = [];
  #leftAt = -Infinity;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** `carry` gives a result for each rider, in order. Any rider's will do for all. */
  ride(rider: Rider, carry: (riders: Rider[]) => Promise<Result[]>): Promise<Result> {
    return new Promise((resolve) => {
      const riders = this.#waiting.push({ rider, resolve });
      const wait = decide((policy) => policy.batchWait(riders, performance.now() - this.#leftAt));
      if (wait === 0) this.#leave(carry);
      else this.#timer ??= setTimeout(() => this.#leave(carry), wait);
    });
  }

  #leave(carry: (riders: Rider[]) => Promise<Result[]>): void {
    clearTimeout(this.#timer);
    [this.#timer, this.#leftAt] = [undefined, performance.now()];
    const aboard = this.#waiting.splice(0);
    const results = carry(aboard.map(({ rider }) => rider));
    for (const [seat, { resolve }] of aboard.entries()) resolve(results.then((all) => all[seat]!));
  }
}
