// A request body that is sent as it comes, while a copy is kept for a retry.

import { textCodecs } from "../core/codecs.js";
import { type Body, type Bytes, concat, keep, type OnTaken, type Unread, type Upload } from "./body.js";
import { ignore } from "./callbacks.js";
import { isNode, isWorkers } from "./host.js";
import type { Link } from "./source.js";

export interface UploadListener {
  /** Gets the body once all of it is in memory, or `undefined` once it never will be. */
  onCopied(whole: Bytes | undefined): void;
  readonly onTaken: OnTaken;
}

/** `undefined` for a body that is all there already, and is better read ahead. */
export function uploadOf(body: Unread, limit: number, listener: UploadListener): Upload | undefined {
  const { unread, request } = body;
  if (!("clone" in unread) || (request && isNode() && !holdsStream(request))) return undefined;
  // There a body's length is hidden in the runtime's own objects, and only their clones keep it.
  if (isWorkers() || (request && !isNode())) return new Clones(unread, request, limit, listener);
  return new Recording(unread.body!, request, limit, listener);
}

/** The standard has no way to ask, but it forbids this of a stream alone. */
function holdsStream(request: Request): boolean {
  const copy = request.clone();
  try {
    new Request(copy, { method: "POST", mode: "no-cors" }).body?.cancel().catch(ignore);
    return false;
  } catch {
    copy.body?.cancel().catch(ignore);
    return true;
  }
}

/** Reads its source only as fast as an attempt sends it, so the source's own count of progress is true. */
class Recording implements Upload {
  readonly #reader: ReadableStreamDefaultReader<unknown>;
  readonly #request: Request | undefined;
  readonly #listener: UploadListener;
  #copy: { readonly start: Link; readonly chunks: Uint8Array[]; room: number } | undefined;
  #isStopped = false;
  #taken = 0;

  constructor(source: ReadableStream, request: Request | undefined, limit: number, listener: UploadListener) {
    this.#reader = source.getReader();
    this.#request = request;
    this.#listener = listener;
    this.#copy = { start: {}, chunks: [], room: limit };
  }

  next(): { body: ReadableStream } {
    const body = this.#replay(this.#copy?.start);
    // Node tees a body and never reads the first branch, which would come to hold all of it.
    return { body: Object.assign(body, { tee: () => [this.#replay(undefined), body] }) };
  }

  stop(): void {
    this.#isStopped = true;
    this.#reader.cancel().catch(ignore);
  }

  /** With no `position`, it holds on to nothing until it is read. */
  #replay(position: Link | undefined): ReadableStream<Uint8Array> {
    const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      position ??= this.#copy!.start;
      position = await (position.next ??= this.#read());
      if (position.bytes) controller.enqueue(position.bytes);
      else controller.close();
    };
    return new ReadableStream({ pull }, { highWaterMark: 0 });
  }

  async #read(): Promise<Link> {
    try {
      const { done, value } = await this.#reader.read();
      // A cancelled source reads as one that has ended, and half a body must not pass for all of it.
      if (this.#isStopped) throw new TypeError();
      if (!done) return { bytes: this.#record(value) };
      if (this.#copy) this.#listener.onCopied(concat(this.#copy.chunks));
      return {};
    } catch (error) {
      this.#dropCopy();
      throw error;
    }
  }

  #record(chunk: unknown): Uint8Array {
    if (typeof chunk === "string") return this.#record(new (textCodecs().TextEncoder)().encode(chunk));
    if (!ArrayBuffer.isView(chunk)) throw new TypeError();
    // A source may fill the same buffer again.
    const bytes = new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength).slice();
    if (bytes.length > 0) this.#listener.onTaken((this.#taken += bytes.length));
    this.#copy?.chunks.push(bytes);
    if (this.#copy && (this.#copy.room -= bytes.length || 1) < 0) {
      this.#dropCopy();
      release(this.#request);
    }
    return bytes;
  }

  #dropCopy(): void {
    if (this.#copy) this.#listener.onCopied(undefined);
    this.#copy = undefined;
  }
}

/** Each attempt sends a clone, and the copy is read from another. */
class Clones implements Upload {
  readonly #spare: Request | Response;
  readonly #request: Request | undefined;
  readonly #reading = new AbortController();
  /** Begun with the first attempt, so that no body outgrows its copy unsent. */
  #copy: (() => void) | undefined;

  constructor(spare: Request | Response, request: Request | undefined, limit: number, listener: UploadListener) {
    this.#spare = spare;
    this.#request = request;
    const { signal } = this.#reading;
    const finish = (kept?: Body): void => {
      const whole = kept && "replayable" in kept ? (kept.replayable as Bytes) : undefined;
      if (signal.aborted) return;
      listener.onCopied(whole);
      this.stop();
      if (!whole) release(request);
      if (kept && "once" in kept) kept.once?.cancel().catch(ignore);
    };
    this.#copy = () =>
      void keep({ unread: spare.clone(), request }, limit, signal, listener.onTaken).then(finish, () => finish());
  }

  next(): { input: Request } | { body: ReadableStream } {
    const clone = this.#spare.clone();
    this.#copy?.();
    this.#copy = undefined;
    return this.#request ? { input: clone as Request } : { body: clone.body! };
  }

  stop(): void {
    this.#reading.abort();
    release(this.#spare);
  }
}

/** A body that has been cloned holds all that its clones have read. */
function release(holder: Request | Response | undefined): void {
  holder?.body?.cancel().catch(ignore);
}
