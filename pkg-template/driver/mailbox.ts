import type { ResilientFetch } from "../generated/client.js";

/** One turn of a call. */
export type Letter = (client: ResilientFetch) => void;

/**
 * Gives a call its turns one at a time, from the call's own async function. So a callback cannot re-enter its job,
 * and a call that another wakes still runs in its own AsyncLocalStorage context.
 */
export class Mailbox {
  #isClosed = false;
  #letters: Letter[] = [];
  #wake: (() => void) | undefined;

  get isClosed(): boolean {
    return this.#isClosed;
  }

  post(letter: Letter): void {
    if (this.#isClosed) return;
    this.#letters.push(letter);
    this.#wake?.();
  }

  /** Ahead of a timer that would start another attempt. */
  postFirst(letter: Letter): void {
    if (this.#isClosed) return;
    this.#letters.unshift(letter);
    this.#wake?.();
  }

  close(): void {
    this.#isClosed = true;
    this.#letters = [];
  }

  async serve(take: (letter: Letter) => void): Promise<void> {
    while (!this.#isClosed) {
      const letter = this.#letters.shift();
      if (letter) take(letter);
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }
}
