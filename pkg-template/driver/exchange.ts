import type { ServerSentEvent } from "../types/status.js";
import { ignore } from "./callbacks.js";
import { headerMap } from "./headers.js";
import type { Head } from "./protocol.js";

export interface Chunk {
  readonly bytes: Uint8Array;
  events?: ServerSentEvent[];
}

export function hasBody(response: Response): boolean {
  // Chromium gives these statuses an empty stream, which no new Response may have.
  return !!response.body && response.status !== 204 && response.status !== 205 && response.status !== 304;
}

/** One request and its response: an attempt or a look-up. */
export class Exchange {
  readonly controller: AbortController = new AbortController();
  response: Response | undefined;
  /** Chunks read that no caller has been given. */
  held: Chunk[] = [];
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #over = false;

  /** Takes the response, and describes it for the policy. */
  accept(response: Response): Head {
    const head: Head = [response.status, response.redirected, hasBody(response), headerMap(response.headers)];
    this.response = response;
    if (this.#over) this.#cancelBody();
    this.#over ||= !head[2];
    return head;
  }

  /** Holds the next chunk and returns it, or `undefined` at the end. */
  async read(): Promise<Uint8Array | undefined> {
    const { done, value } = await (this.#reader ??= this.response!.body!.getReader()).read();
    if (done) this.#over = true;
    else if (!ArrayBuffer.isView(value)) throw new TypeError();
    else if (!this.#over) this.held.push({ bytes: value });
    return value;
  }

  abandon(): void {
    if (this.#over) return;
    this.#over = true;
    this.#cancelBody();
    this.controller.abort();
  }

  /** Never awaited: under MSW a cancel does not settle. */
  #cancelBody(): void {
    (this.#reader ?? this.response?.body)?.cancel?.().catch(ignore);
  }
}
