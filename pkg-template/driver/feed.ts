import { concat } from "./body.js";
import type { Chunk } from "./exchange.js";

const NOTHING: Chunk = { bytes: new Uint8Array() };

interface Link {
  readonly chunk: Chunk;
  /** The bytes up to and including this chunk. */
  readonly end: number;
  next: Link | undefined;
}

/**
 * The final body on its way to the callers of one job. It is a linked list that only readers point into, so a chunk is
 * freed when the last of them has passed it.
 */
export class Feed {
  #tail: Link = { chunk: NOTHING, end: 0, next: undefined };
  #start: Link | undefined = this.#tail;
  /** How far the fastest reader has come. */
  taken = 0;
  /** Set when no more will come. */
  whole: boolean | undefined;
  #waiters: (() => void)[] = [];
  readonly #onDrained: () => void;

  constructor(onDrained: () => void) {
    this.#onDrained = onDrained;
  }

  get backlog(): number {
    return this.#tail.end - this.taken;
  }

  get isAwaited(): boolean {
    return this.#waiters.length > 0;
  }

  add(chunks: readonly Chunk[]): void {
    for (const chunk of chunks) {
      this.#tail = this.#tail.next = { chunk, end: this.#tail.end + chunk.bytes.length, next: undefined };
    }
    this.wake();
  }

  close(whole: boolean): void {
    this.whole = whole;
    this.wake();
  }

  /** The body in one piece, if all of it is here. */
  contents(): Uint8Array<ArrayBuffer> | undefined {
    if (!this.whole) return undefined;
    const chunks: Uint8Array[] = [];
    for (let link = this.#start; link; link = link.next) chunks.push(link.chunk.bytes);
    return concat(chunks);
  }

  reader(failure: () => unknown): FeedReader {
    return new FeedReader(this, this.#start!, failure);
  }

  /** No more readers will be made. */
  seal(): void {
    this.#start = undefined;
  }

  changed(): Promise<void> {
    return new Promise((resolve) => {
      this.#waiters.push(resolve);
      this.#onDrained();
    });
  }

  wake(): void {
    while (this.#waiters.length) this.#waiters.pop()!();
  }
}

export class FeedReader {
  readonly #feed: Feed;
  readonly #failure: () => unknown;
  #link: Link | undefined;

  constructor(feed: Feed, start: Link, failure: () => unknown) {
    this.#feed = feed;
    this.#link = start;
    this.#failure = failure;
  }

  get isStopped(): boolean {
    return !this.#link;
  }

  /** The next chunk, or `undefined` at a whole body's end. What came before a cut is read before it throws. */
  async read(): Promise<Chunk | undefined> {
    const feed = this.#feed;
    while (this.#link && !this.#link.next && feed.whole === undefined) await feed.changed();
    const link = this.#link?.next;
    if (link) {
      this.#link = link;
      feed.taken = Math.max(feed.taken, link.end);
      return link.chunk;
    }
    if (this.#link && feed.whole) return undefined;
    throw this.#failure();
  }

  async rest(): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    for (let chunk; (chunk = await this.read());) chunks.push(chunk.bytes);
    return chunks.length === 1 ? chunks[0]! : concat(chunks);
  }

  rethrow(): void {
    if (!this.#link || this.#feed.whole === false) throw this.#failure();
  }

  /** Drops what is unread, so that the next read throws. */
  stop(): void {
    this.#link = undefined;
    this.#feed.wake();
  }
}
