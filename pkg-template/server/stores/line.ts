import type { Deadline } from "../waiting.js";

/** Lets a number of transactions run at once, first come first served, and knows whose keys are in it. */
export class Line {
  #room: number;
  readonly #waiting = new Set<() => void>();
  readonly #counts = new Map<string, number>();

  constructor(room: number) {
    this.#room = room;
  }

  get isFull(): boolean {
    return this.#room === 0;
  }

  /** Whether a transaction for this key is running or waiting. */
  has(id: string): boolean {
    return this.#counts.has(id);
  }

  /** Resolves with the way to leave. `id` is empty for a write that is no transaction of a handler's. */
  async enter(id: string, deadline: Deadline): Promise<() => void> {
    this.#count(id, 1);
    if (this.isFull) await this.#wait(id, deadline);
    else this.#room--;
    let hasLeft = false;
    return () => {
      if (hasLeft) return;
      hasLeft = true;
      this.#count(id, -1);
      const [next] = this.#waiting;
      if (next) next();
      else this.#room++;
    };
  }

  #wait(id: string, deadline: Deadline): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = (): void => (this.#waiting.delete(admit), resolve());
      this.#waiting.add(admit);
      deadline.passing.catch((error: unknown) => {
        if (!this.#waiting.delete(admit)) return;
        this.#count(id, -1);
        reject(error);
      });
    });
  }

  #count(id: string, change: number): void {
    const count = (this.#counts.get(id) ?? 0) + change;
    if (count > 0) this.#counts.set(id, count);
    else this.#counts.delete(id);
  }
}
