import { concat } from "../driver/body.js";
import { ignore } from "../driver/callbacks.js";
import { sleep } from "./waiting.js";

export type Bytes = Uint8Array<ArrayBuffer>;

/** A body that passes a limit is `too_large` if it ends there, and else `unfinished`. */
export type Copy = Bytes | "too_large" | "unfinished";

/** Reads the start of a body, and can still give all of it. A `clone` would cost two more streams and a copy of each chunk. */
export class ReadAhead {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array | string>;
  #chunks: Bytes[] = [];
  #size = 0;
  #hasEnded = false;
  /** The read past the limit. */
  #next: Promise<ReadableStreamReadResult<Uint8Array | string>> | undefined;

  constructor(body: ReadableStream<Uint8Array>) {
    this.#reader = body.getReader();
  }

  async upTo(limit: number): Promise<Copy> {
    while (!this.#hasEnded && this.#size <= limit) {
      const { done, value } = await this.#reader.read();
      // A source may fill the same buffer again.
      if (!done) this.#size += this.#chunks[this.#chunks.push(new Uint8Array(bytesOf(value))) - 1]!.length;
      this.#hasEnded = done;
    }
    if (this.#size <= limit) return this.#joined();
    const next = await Promise.race([(this.#next ??= this.#reader.read()), sleep(0)]);
    this.#hasEnded = next?.done ?? false;
    return this.#hasEnded ? "too_large" : "unfinished";
  }

  /** The body from its first byte. One that broke breaks again, after the bytes that came. */
  whole(): Bytes | ReadableStream<Uint8Array> {
    return this.#hasEnded ? this.#joined() : this.stream();
  }

  stream(): ReadableStream<Uint8Array> {
    const pull = async (outlet: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      if (this.#chunks.length > 0) return this.#chunks.splice(0).forEach((chunk) => outlet.enqueue(chunk));
      const { done, value } = await (this.#next ?? this.#reader.read());
      this.#next = undefined;
      if (done) outlet.close();
      else outlet.enqueue(bytesOf(value));
    };
    return new ReadableStream({ pull, cancel: (reason) => this.cancel(reason) }, { highWaterMark: 0 });
  }

  /** It does not wait: one half of a cloned body is cancelled only when the other is. */
  cancel(reason?: unknown): void {
    if (!this.#hasEnded) this.#reader.cancel(reason).catch(ignore);
  }

  #joined(): Bytes {
    if (this.#chunks.length !== 1) this.#chunks = [concat(this.#chunks)];
    return this.#chunks[0]!;
  }
}

/** All of `body`, which is cancelled if it passes `limit` bytes. */
export async function readUpTo(body: ReadableStream<Uint8Array> | null, limit: number): Promise<Copy> {
  if (!body) return new Uint8Array();
  const ahead = new ReadAhead(body);
  const copy = await ahead.upTo(limit);
  ahead.cancel();
  return copy;
}

/** Some hosts take strings in a body, so some handlers give them. */
export function bytesOf(chunk: Uint8Array | string): Uint8Array {
  return typeof chunk === "string" ? new TextEncoder().encode(chunk) : chunk;
}

/** `undefined` for anything but JSON. */
export function parseJson(bytes: Bytes): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

/** A line of JSON, then bytes: how a Worker and the ledger talk. */
export function pack(head: object, body: Bytes | ArrayBuffer | null | undefined): Blob {
  return new Blob([JSON.stringify(head), "\n", body ?? ""]);
}

export async function unpack<Head>(message: Pick<Response, "arrayBuffer">): Promise<[Head, Bytes]> {
  const bytes = new Uint8Array(await message.arrayBuffer());
  const end = bytes.indexOf(10);
  return [JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))) as Head, bytes.slice(end + 1)];
}
