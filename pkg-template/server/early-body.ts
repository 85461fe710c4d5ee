// The body of an answer that begins before it is recorded. The caller gets its end only afterwards.

import { handled, ignore } from "../driver/callbacks.js";
import { bytesOf } from "./bytes.js";
import { decide } from "./core.js";
import { CallerLeft } from "./exchange.js";
import { Bell, flushed } from "./waiting.js";

export class EarlyBody {
  /** For the caller. */
  readonly readable: ReadableStream<Uint8Array>;
  readonly #source: ReadableStreamDefaultReader<Uint8Array | string>;
  readonly #room = new Bell();
  #outlet!: ReadableStreamDefaultController<Uint8Array>;
  #isOpen = true;

  constructor(source: ReadableStream<Uint8Array>) {
    this.#source = source.getReader();
    handled(this.#source.closed);
    this.readable = new ReadableStream<Uint8Array>(
      {
        start: (outlet) => void (this.#outlet = outlet),
        pull: () => this.#room.ring(),
        cancel: (reason) => this.#stop(reason),
      },
      { highWaterMark: decide((policy) => policy.mostStoredBytes()), size: (chunk) => chunk.length },
    );
  }

  /** Passes the handler's body on, up to its end, and gives its last chunk. */
  async relay(onChunk: () => void): Promise<Uint8Array> {
    let last: Uint8Array = new Uint8Array();
    for (;;) {
      const read = await this.#source.read();
      if (!read.done && this.#isOpen && this.#outlet.desiredSize! <= 0) await this.#waitForRoom();
      if (!this.#isOpen) throw new CallerLeft();
      if (read.done) return last;
      this.#outlet.enqueue((last = bytesOf(read.value)));
      onChunk();
    }
  }

  end(): void {
    if (this.#isOpen) this.#outlet.close();
    this.#isOpen = false;
  }

  async cut(): Promise<void> {
    const error = new Error("resilient-fetch: the answer was cut, since its handler's work was not recorded as done");
    this.#stop(error);
    await flushed();
    this.#outlet.error(error);
  }

  /** A response that is dropped unread is never cancelled, and must not hold its key for ever. */
  async #waitForRoom(): Promise<void> {
    await this.#room.wait(decide((policy) => policy.orphanMs()));
    if (this.#isOpen && this.#outlet.desiredSize! <= 0) await this.cut();
  }

  #stop(reason: unknown): void {
    this.#isOpen = false;
    this.#room.ring();
    this.#source.cancel(reason).catch(ignore);
  }
}
