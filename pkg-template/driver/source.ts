import type { Received } from "../generated/client.js";
import { handled, ignore } from "./callbacks.js";
import { linesOf } from "./headers.js";
import { platformResponse } from "./host.js";
import type { Observers } from "./observers.js";
import { rejectionOf } from "./rejection.js";
import { hasBody } from "./response.js";
import type { Dispatches } from "./undici.js";

/** A place in a body. Only readers point into the chain, so a chunk is freed when the last of them has passed it. */
export interface Link {
  /** None at the start, and none at the end. */
  readonly bytes?: Uint8Array;
  next?: Promise<Link>;
}

interface About {
  readonly observers: Observers;
  readonly dispatches: Dispatches | undefined;
  /** Chromium gives the answer to a HEAD an empty stream. */
  readonly isHead: boolean;
}

const COSTLY_TO_COPY = 1e6;

/** It takes each buffer from its writer. A mock's plain stream may give the same one twice. */
function isByteStream(body: ReadableStream<Uint8Array>): boolean {
  try {
    body.getReader({ mode: "byob" }).releaseLock();
    return true;
  } catch {
    return false;
  }
}

/** One request and its response, which the calls of a double click share. */
export class Source {
  readonly received: Promise<Received>;
  response: Response | undefined;
  /** The connection failed in mid-body. */
  isCut = false;
  wasShared = false;
  /** Whoever made its chunks has no view of them any more. */
  givesBuffers = false;
  readonly #controller: AbortController;
  readonly #observers: Observers;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #state: "open" | "ended" | "stopped" = "open";
  #users = 0;

  constructor(controller: AbortController, response: Promise<Response>, { observers, dispatches, isHead }: About) {
    this.#observers = observers;
    this.#controller = controller;
    this.received = Promise.resolve(response).then(
      (arrived) => this.#reporting(() => this.#accept(arrived, isHead)),
      (error: unknown) => Promise.reject(rejectionOf(error, dispatches?.count ?? 0)),
    );
    void handled(this.received);
  }

  join(): void {
    if (++this.#users > 1) this.wasShared = true;
  }

  /** Gives the controller to the last to leave, if there is still something to stop. */
  leave(): AbortController | undefined {
    if (--this.#users > 0 || this.#state !== "open") return undefined;
    this.#state = "stopped";
    this.#cancelBody();
    return this.#controller;
  }

  after(link: Link): Promise<Link> {
    return (link.next ??= this.#read());
  }

  #read(): Promise<Link> {
    try {
      return (this.#reader ??= this.#reporting(() => this.#open())).read().then(this.#onRead, this.#onCut);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  readonly #onRead = ({ done, value }: ReadableStreamReadResult<Uint8Array>): Link => {
    // A cancelled body reads as one that has ended.
    if (this.#state === "stopped") throw new TypeError();
    if (!done && !ArrayBuffer.isView(value))
      this.#fail(new TypeError("a response's body gave a chunk that is not bytes"));
    if (!done) return { bytes: value };
    this.#state = "ended";
    return {};
  };

  #open(): ReadableStreamDefaultReader<Uint8Array> {
    const { body: given, headers } = this.response!;
    // node-fetch gives one of Node's streams.
    const body = "getReader" in given! ? given : new (platformResponse())(given).body;
    this.givesBuffers = Number(headers.get("content-length")) >= COSTLY_TO_COPY && isByteStream(body!);
    return body!.getReader();
  }

  /** To the job, a response that cannot be used is one that was lost. */
  #reporting<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      return this.#fail(error);
    }
  }

  #fail(error: unknown): never {
    this.#observers.reportClientError(error);
    throw error;
  }

  readonly #onCut = (error: unknown): never => {
    this.isCut = this.#state === "open";
    throw error;
  };

  #accept(response: Response, isHead: boolean): Received {
    const received = { response, hasBody: !isHead && hasBody(response), headerLines: linesOf(response.headers) };
    this.response = response;
    if (this.#state === "stopped") this.#cancelBody();
    else if (!received.hasBody) this.#state = "ended";
    return received;
  }

  /** Never awaited: under MSW a cancel does not settle. */
  #cancelBody(): void {
    (this.#reader ?? this.response?.body)?.cancel?.().catch(ignore);
  }
}
