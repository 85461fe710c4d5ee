// A `Request` and a `Response`, as `idempotent` and `resumable` see them.

import { callerMistake } from "../core/mistake.js";
import { type HeaderMap, headerMap } from "../driver/headers.js";
import { decoder } from "../driver/host.js";
import { responseOf } from "./answer.js";
import { type Bytes, ReadAhead, readUpTo } from "./bytes.js";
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
  /** A response like the handler's, whose headers can be changed. `body` stands for its own, if that was taken. */
  copy(body?: ReadableStream<Uint8Array>): Response;
}

export function replyOf(given: Response): ResponseReply {
  if (typeof given?.clone !== "function") throw callerMistake("the handler must return a Response");
  const { status, headers, body } = given;
  if (given.bodyUsed || body?.locked) throw callerMistake("the handler's Response has already been read");
  if (status === 0) throw callerMistake("the handler's Response has no status");
  let ahead: ReadAhead | undefined;
  return {
    status,
    headers: headerMap(headers),
    cookies: headers.getSetCookie(),
    copy: (other) => new Response(other ?? ahead?.whole() ?? body, given),
    stream: () => ahead?.stream() ?? body ?? new Blob().stream(),
    fetchedBy: given.url ? decoder() : undefined,
    read: async (maxBytes) => (body ? (ahead ??= new ReadAhead(body)).upTo(maxBytes) : new Uint8Array()),
  };
}

export function responseFor(ruling: Answered | Replied<ResponseReply>): Response {
  if (ruling.kind === "answer") return responseOf(ruling.answer, ruling.stored);
  const { reply, addedHeaders, body } = ruling;
  const response = reply.copy(body);
  // With a length, the last byte would be the end, and that comes before the commit.
  if (body) response.headers.delete("content-length");
  for (const [name, value] of Object.entries(addedHeaders)) response.headers.set(name, value);
  return response;
}
