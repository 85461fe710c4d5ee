/** A statement costs the database far more than one more row in it does. */
const GAP_MS = 10;
const SEATS = 25;

/** Gathers what many streams ask at about the same time, for one statement. After a quiet spell, nothing waits. */
export class Carpool<Rider, Result> {
  #waiting: { rider: Rider; resolve(result: Promise<Result>): void }[] = [];
  #leftAt = -Infinity;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** `carry` gives a result for each rider, in order. Any rider's will do for all. */
  ride(rider: Rider, carry: (riders: Rider[]) => Promise<Result[]>): Promise<Result> {
    return new Promise((resolve) => {
      const wait = this.#leftAt + GAP_MS - performance.now();
      if (this.#waiting.push({ rider, resolve }) === SEATS || wait <= 0) this.#leave(carry);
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
