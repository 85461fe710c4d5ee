import type { Deadline } from "../waiting.js";

/** Lets a number of transactions run at once, first come first served, and knows whose keys are in it. */
export class Line {
  readonly #mostAt: (depth: number) => number;
  /** How each is let in, and how many transactions it is inside. */
  readonly #waiting = new Map<() => void, number>();
  readonly #counts = new Map<string, number>();
  #running = 0;

  /** One that is inside `depth` others may enter while fewer than `mostAt(depth)` are running. */
  constructor(mostAt: (depth: number) => number) {
    this.#mostAt = mostAt;
  }

  isFull(depth = 0): boolean {
    return this.#running >= this.#mostAt(depth);
  }

  /** Whether a transaction for this key is running or waiting. */
  has(id: string): boolean {
    return this.#counts.has(id);
  }

  /** Resolves with the way to leave. `id` is empty for a write that is no transaction of a handler's. */
  async enter(id: string, deadline: Deadline, depth = 0): Promise<() => void> {
    this.#count(id, 1);
    if (this.isFull(depth)) await this.#wait(id, deadline, depth);
    else this.#running++;
    let hasLeft = false;
    return () => {
      if (hasLeft) return;
      hasLeft = true;
      this.#count(id, -1);
      this.#running--;
      this.#admitNext();
    };
  }

  /** The deepest goes first, since the most are waiting for it. */
  #admitNext(): void {
    let next: [admit: () => void, depth: number] | undefined;
    for (const waiter of this.#waiting) if (!next || waiter[1] > next[1]) next = waiter;
    if (next && !this.isFull(next[1])) next[0]();
  }

  #wait(id: string, deadline: Deadline, depth: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = (): void => (this.#waiting.delete(admit), this.#running++, resolve());
      this.#waiting.set(admit, depth);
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
