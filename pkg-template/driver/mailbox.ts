import type { Event } from "./protocol.js";

interface Letter {
  readonly event: Event;
  /** The operation that it reports on, if any. */
  readonly epoch: number | undefined;
  readonly bytes: Uint8Array | undefined;
}

/**
 * Hands a job its events one at a time, from the job's own async function. So a callback cannot re-enter the policy,
 * and a job that another wakes still runs in its own AsyncLocalStorage context.
 */
export class Mailbox {
  /** Raised when I/O is abandoned, so that its late results are dropped. */
  epoch = 0;
  closed = false;
  readonly #letters: Letter[] = [];
  #wake: (() => void) | undefined;

  post(event: Event, epoch?: number, bytes?: Uint8Array): void {
    this.#letters.push({ event, epoch, bytes });
    this.#wake?.();
  }

  /** Ahead of a timer that would start another attempt. */
  postFirst(event: Event): void {
    this.#letters.unshift({ event, epoch: undefined, bytes: undefined });
    this.#wake?.();
  }

  /** Posts the event that an operation resolves with. */
  expect(operation: Promise<Event>): void {
    const { epoch } = this;
    void operation.then((event) => this.post(event, epoch));
  }

  async serve(handle: (event: Event, bytes: Uint8Array | undefined) => void): Promise<void> {
    while (!this.closed) {
      const letter = this.#letters.shift();
      if (!letter) await new Promise<void>((resolve) => (this.#wake = resolve));
      else if ((letter.epoch ?? this.epoch) === this.epoch) handle(letter.event, letter.bytes);
    }
  }
}
