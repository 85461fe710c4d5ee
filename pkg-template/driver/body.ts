// Request bodies, kept so that every attempt sends the same bytes.

import { textOf } from "../core/codecs.js";
import { callerMistake } from "../core/mistake.js";
import { ignore } from "./callbacks.js";
import type { HeaderMap } from "./headers.js";
import { host, platformResponse } from "./host.js";

export type Bytes = Uint8Array<ArrayBuffer>;

export interface Unread {
  /** It has no `body` or `clone` if it is not a stream. */
  readonly unread: Request | Response | { body?: undefined; arrayBuffer(): Promise<ArrayBuffer> };
  /** The caller's, of which `unread` is a clone. */
  readonly request?: Request | undefined;
}

/** A body that is sent as it comes. */
export interface Upload {
  /** What the next attempt sends. */
  next(): { input?: Request; body?: ReadableStream };
  stop(): void;
}

/** Hears how many bytes of a streamed body have been taken from its source. */
export type OnTaken = (bytes: number) => void;

export type Body =
  | { readonly replayable: string | Blob | Bytes }
  | Unread
  | { readonly flowing: Upload }
  /** Too large to keep. With no stream, it is still inside the `Request`. */
  | { readonly once: ReadableStream<Uint8Array> | undefined };

export function snapshot(
  given: unknown,
  request: Request | undefined,
  method: string,
  headers: HeaderMap,
): Body | undefined {
  const bodiless = method === "GET" || method === "HEAD";
  if (given === undefined || given === null) {
    return request && !bodiless ? bodyIn(request) : undefined;
  }
  if (bodiless) throw callerMistake(`a ${method} request cannot have a body`);
  if (typeof given === "string") return { replayable: given };
  if (ArrayBuffer.isView(given))
    return { replayable: new Uint8Array(given.buffer, given.byteOffset, given.byteLength).slice() };
  if (given instanceof Blob) return { replayable: given };
  if (
    Object.prototype.toString.call(given) === "[object Object]" &&
    `${given}` === "[object Object]" &&
    !(Symbol.asyncIterator in (given as object))
  ) {
    throw callerMistake('option "body" is a plain object; pass JSON.stringify(body)');
  }
  let unread: Response;
  try {
    unread = new (platformResponse())(given as BodyInit);
  } catch {
    throw callerMistake('option "body" is locked, already read, or not a body');
  }
  // A form gets a new boundary each time that it is encoded, so it is encoded once.
  const type = unread.headers.get("content-type");
  if (type) headers["content-type"] ??= type;
  const isLive = typeof (given as ReadableStream).getReader === "function" || Symbol.asyncIterator in Object(given);
  return { unread: isLive ? unread : { arrayBuffer: () => unread.arrayBuffer() } };
}

function bodyIn(request: Request): Unread | undefined {
  try {
    // Deno forgets the length of a body once it has been looked at.
    const { body } = host.Deno ? request.clone() : request;
    if (host.Deno) body?.cancel().catch(ignore);
    // Firefox has no `Request.body`, so `undefined` does not mean that there is none.
    if (body === null) return undefined;
    if (!request.bodyUsed && !body?.locked) return { unread: request.clone(), request };
  } catch {
    // Nothing else stops a clone.
  }
  throw callerMistake("the Request's body has already been read");
}

/** Reads a body into memory, unless it is a stream of more than `limit` bytes. */
export async function keep(body: Unread, limit: number, signal: AbortSignal, onTaken: OnTaken = ignore): Promise<Body> {
  if (!body.unread.body) return { replayable: new Uint8Array(await body.unread.arrayBuffer()) };
  const reader = body.unread.body.getReader();
  const cancel = (): void => void reader.cancel().catch(ignore);
  signal.addEventListener("abort", cancel);
  const chunks: Uint8Array[] = [];
  let size = 0;
  while (size <= limit) {
    const { done, value } = await reader.read();
    if (done) return { replayable: concat(chunks) };
    if (!ArrayBuffer.isView(value)) throw new TypeError();
    // A source may fill the same buffer again.
    onTaken((size += value.byteLength || 1));
    chunks.push(new Uint8Array(value));
  }
  signal.removeEventListener("abort", cancel);
  if (body.request) {
    cancel();
    return { once: undefined };
  }
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const chunk = chunks.shift() ?? (await reader.read()).value;
    if (!chunk) return controller.close();
    controller.enqueue(chunk);
    onTaken(size);
  };
  return { once: new ReadableStream({ pull, cancel }) };
}

/** The names at the top of a form, or of JSON that is in memory. */
export function fieldsOf(given: unknown): string[] | undefined {
  if (typeof (given as FormData | undefined)?.getAll === "function") return [...(given as FormData).keys()];
  if (typeof given !== "string" && !ArrayBuffer.isView(given)) return undefined;
  try {
    return Object.keys(JSON.parse(typeof given === "string" ? given : textOf(given as Uint8Array)));
  } catch {
    return [];
  }
}

export function concat(chunks: readonly Uint8Array[]): Bytes {
  const whole = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}
