import type { ServerSentEvent } from "../types/status.js";
import { concat } from "./body.js";

/** No more than the policy reads ahead. */
const BACKED_UP_BYTES = 65_536;

export interface Chunk {
  readonly bytes: Uint8Array;
  /** Nothing else has a view of its buffer. */
  isOwn?: boolean;
  /** Those that it completed. */
  events?: ServerSentEvent[];
}

export function bytesOf(chunks: readonly Chunk[]): Uint8Array<ArrayBuffer> {
  return concat(chunks.map((chunk) => chunk.bytes));
}

/** The final body on its way to the caller. */
export class Feed {
  /** Bytes that the caller has not read. */
  backlog = 0;
  onSpent: (() => void) | undefined;
  /** Called once, if the caller falls far behind a body that is still arriving. */
  onBackedUp: (() => void) | undefined;
  #chunks: Chunk[] = [];
  #state: "open" | "whole" | "cut" | "stopped" = "open";
  #waiters: (() => void)[] = [];
  readonly #onDrained: () => void;
  readonly #failure: () => unknown;

  constructor(onDrained: () => void, failure: () => unknown) {
    this.#onDrained = onDrained;
    this.#failure = failure;
  }

  get isAwaited(): boolean {
    return this.#waiters.length > 0;
  }

  get isStopped(): boolean {
    return this.#state === "stopped";
  }

  /** Nothing is left to read, and no more will come. */
  get isSpent(): boolean {
    return this.#state !== "open" && !this.#chunks.length;
  }

  add(chunks: readonly Chunk[]): void {
    for (const chunk of chunks) {
      this.#chunks.push(chunk);
      this.backlog += chunk.bytes.length;
    }
    if (this.backlog >= BACKED_UP_BYTES && this.onBackedUp) {
      this.onBackedUp();
      this.onBackedUp = undefined;
    }
    this.#wake();
  }

  close(whole: boolean): void {
    this.#state = whole ? "whole" : "cut";
    this.#wake();
  }

  /** Drops what is unread, so that the next read throws. */
  stop(): void {
    [this.#state, this.#chunks] = ["stopped", []];
    this.#wake();
  }

  /** The body in one piece, if all of it is here and a `Response` would not take long to copy it. */
  takeWhole(): Uint8Array<ArrayBuffer> | undefined {
    return this.#state === "whole" && this.backlog < BACKED_UP_BYTES ? bytesOf(this.#chunks.splice(0)) : undefined;
  }

  /** Resolves when there is more to take, or no more will come. */
  ready(): Promise<void> {
    return new Promise((resolve) => {
      this.#waiters.push(resolve);
      this.#onDrained();
    });
  }

  /** The next bytes, if any are here, in a buffer that no other call has a view of. */
  takeBytes(): Uint8Array<ArrayBuffer> | undefined {
    let chunk;
    do chunk = this.#take();
    while (chunk?.bytes.length === 0);
    return chunk && (chunk.isOwn ? (chunk.bytes as Uint8Array<ArrayBuffer>) : new Uint8Array(chunk.bytes));
  }

  /** The next chunk, or `undefined` at a whole body's end. What came before a cut is read before it throws. */
  async read(): Promise<Chunk | undefined> {
    while (!this.#chunks.length && this.#state === "open") await this.ready();
    const chunk = this.#take();
    if (!chunk) this.rethrow();
    return chunk;
  }

  async rest(): Promise<Uint8Array> {
    const chunks: Chunk[] = [];
    for (let chunk; (chunk = await this.read());) chunks.push(chunk);
    return chunks.length === 1 ? chunks[0]!.bytes : bytesOf(chunks);
  }

  rethrow(): void {
    if (this.#state === "cut" || this.#state === "stopped") throw this.#failure();
  }

  #take(): Chunk | undefined {
    const chunk = this.#chunks.shift();
    if (chunk) this.backlog -= chunk.bytes.length;
    if (this.isSpent) this.onSpent?.();
    return chunk;
  }

  #wake(): void {
    while (this.#waiters.length) this.#waiters.shift()!();
    if (this.isSpent) this.onSpent?.();
  }
}
