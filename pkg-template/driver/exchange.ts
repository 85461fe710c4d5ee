import type * as Bindings from "../generated/client.js";
import type { ServerSentEvent } from "../types/status.js";
import { handled } from "./callbacks.js";
import type { Chunk } from "./feed.js";
import type { Link, Source } from "./source.js";

/** One call's view of a request: how far it has read, and what it holds. */
export class Exchange implements Bindings.Exchange {
  readonly purpose: Bindings.Purpose;
  /** Chunks read that the caller has not been given. */
  held: Chunk[] = [];
  /** Another call may give the same `Response` to its own caller. */
  isBorrowed = false;
  isSpared = false;
  #state: "idle" | "reading" | "abandoned" = "idle";
  readonly #source: Source;
  /** Where the body comes from now. */
  #connection: Source;
  /** How many of `held` are as the policy cut them. */
  #replaceHeld = 0;
  /** Kept, for another view to begin from, until the caller is given some of the body. */
  #start: Link | undefined;
  #position: Link;

  constructor(purpose: Bindings.Purpose, source: Source, start: Link = {}) {
    this.purpose = purpose;
    this.#source = this.#connection = source;
    this.#start = this.#position = start;
    source.join();
  }

  get received(): Promise<Bindings.Received> {
    return this.#source.received;
  }

  get response(): Response | undefined {
    return this.#source.response;
  }

  get isCut(): boolean {
    return this.#connection.isCut;
  }

  get isAbandoned(): boolean {
    return this.#state === "abandoned";
  }

  get isReading(): boolean {
    return this.#state === "reading";
  }

  read(): Promise<Uint8Array | undefined> {
    return handled(new Promise((resolve, reject) => this.readThen(resolve, reject)));
  }

  /** As `read`, with no promise of its own, for a loop over a long body. */
  readThen(onRead: (bytes: Uint8Array | undefined) => void, onCut: (error: unknown) => void): void {
    if (this.#state === "idle") this.#state = "reading";
    const connection = this.#connection;
    // The end of a connection that has been replaced is not the body's.
    connection.after(this.#position).then(
      (link) => connection === this.#connection && onRead(this.#hold(link)),
      (error: unknown) => connection === this.#connection && onCut(error),
    );
  }

  replaceHeld(bytes: Uint8Array): void {
    this.held.length = this.#replaceHeld;
    if (bytes.length > 0) this.#replaceHeld = this.held.push({ bytes });
  }

  /** Takes over the rest of `sequel`'s body, as its own. */
  goOnWith(sequel: Exchange, heldBytes: number = Infinity): void {
    this.held = this.held.filter(({ bytes }) => (heldBytes -= bytes.length) >= 0);
    this.abandon()?.abort();
    [this.#connection, this.#position, this.#state] = [sequel.#connection, sequel.#position, "idle"];
  }

  /** The end of a body can complete an event whose bytes have gone already. */
  holdEvents(events: ServerSentEvent[]): void {
    const last = this.held.at(-1);
    if (last && !last.events) last.events = events;
    else this.held.push({ bytes: new Uint8Array(), events });
  }

  release(): Chunk[] {
    this.#start = undefined;
    this.#replaceHeld = 0;
    if (this.#source.wasShared) for (const chunk of this.held) chunk.isOwn = false;
    return this.held.splice(0);
  }

  lend(): Exchange {
    if (!this.#start) throw new Error("resilient-fetch: a body was lent after its start had gone");
    return Object.assign(new Exchange(this.purpose, this.#source, this.#start), { isBorrowed: true });
  }

  spare(): void {
    this.isSpared = true;
  }

  abandon(): AbortController | undefined {
    if (this.#state === "abandoned") return undefined;
    this.#state = "abandoned";
    return this.#connection.leave();
  }

  #hold(link: Link): Uint8Array | undefined {
    if (this.#state === "abandoned") return link.bytes;
    this.#state = "idle";
    this.#position = link;
    if (link.bytes) this.held.push({ bytes: link.bytes, isOwn: this.#connection.givesBuffers });
    return link.bytes;
  }
}
