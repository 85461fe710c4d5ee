// A `Request` and a `Response`, as `idempotent` and `resumable` see them.

import { callerMistake } from "../core/mistake.js";
import { type HeaderMap, headerMap } from "../driver/headers.js";
import { decoder } from "../driver/host.js";
import { responseOf } from "./answer.js";
import { type Bytes, readUpTo } from "./bytes.js";
import type { Answered, Incoming, Payload, Replied, Reply, RequestHead } from "./exchange.js";

export class WebRequest implements Incoming<Request> {
  readonly method: string;
  readonly headers: HeaderMap;
  readonly url: URL;
  readonly #request: Request;
  #href: string;
  #payload: Payload | undefined;

  constructor(request: Request) {
    ({ method: this.method, headers: this.headers, url: this.url } = headOf(request));
    this.#request = request;
    this.#href = request.url;
  }

  async readBody(maxBytes: number): Promise<Payload | undefined> {
    return (this.#payload = await payloadOf(this.#request, maxBytes));
  }

  async lend<Result>(use: (request: Request) => Result | PromiseLike<Result>): Promise<Result> {
    return use(this.copy(this.#request.signal));
  }

  replaceQuery(search: string): void {
    this.#href = Object.assign(new URL(this.#href), { search }).href;
  }

  /** With a body that has not been read. */
  copy(signal: AbortSignal | null): Request {
    return this.#payload ? withBody(this.#request, this.#payload.body, signal, this.#href) : this.#request;
  }
}

export function headOf(request: Request): RequestHead {
  return { method: request.method, headers: headerMap(request.headers), url: new URL(request.url) };
}

export async function payloadOf(request: Request, maxBytes: number): Promise<Payload | undefined> {
  if (request.bodyUsed) throw callerMistake("the Request's body has already been read");
  const body = await readUpTo(request.body, maxBytes);
  return typeof body === "string" ? undefined : { contentType: request.headers.get("content-type") ?? "", body };
}

/** A copy of a request whose body has been read. It is made by parts, since Node's adapters only imitate a `Request`. */
export function withBody(request: Request, body: Bytes, signal: AbortSignal | null, url = request.url): Request {
  const { method, headers, redirect, cf } = request as Request & { cf?: unknown };
  return new Request(url, { method, headers, redirect, cf, body: request.body && body, signal } as RequestInit);
}

export interface ResponseReply extends Reply {
  readonly response: Response;
}

export function replyOf(given: Response): ResponseReply {
  if (typeof given?.clone !== "function") throw callerMistake("the handler must return a Response");
  // A copy's headers can be changed, as for CORS.
  const response = new Response(given.body, given);
  return {
    response,
    status: response.status,
    headers: headerMap(response.headers),
    cookies: response.headers.getSetCookie(),
    stream: () => response.body ?? new Blob().stream(),
    fetchedBy: given.url ? decoder() : undefined,
    read: async (maxBytes) => readUpTo(response.clone().body, maxBytes),
  };
}

export function responseFor(ruling: Answered | Replied<ResponseReply>): Response {
  if (ruling.kind === "answer") return responseOf(ruling.answer, ruling.stored);
  const { reply, addedHeaders, body } = ruling;
  const response = body ? new Response(body, reply.response) : reply.response;
  // With a length, the last byte would be the end, and that comes before the commit.
  if (body) response.headers.delete("content-length");
  for (const [name, value] of Object.entries(addedHeaders)) response.headers.set(name, value);
  return response;
}
