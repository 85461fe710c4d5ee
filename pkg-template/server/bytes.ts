import { concat } from "../driver/body.js";
import { ignore } from "../driver/callbacks.js";
import { sleep } from "./waiting.js";

export type Bytes = Uint8Array<ArrayBuffer>;

/** All of `body`. One that passes `limit` bytes is `too_large` if it ends there, and else `unfinished`. */
export async function readUpTo(
  body: ReadableStream<Uint8Array> | null,
  limit: number,
): Promise<Bytes | "too_large" | "unfinished"> {
  if (!body) return new Uint8Array();
  const chunks: Bytes[] = [];
  const reader = body.getReader();
  for (let size = 0; size <= limit;) {
    const { done, value } = await reader.read();
    if (done) return concat(chunks);
    chunks.push(new Uint8Array(bytesOf(value)));
    size += chunks.at(-1)!.length;
  }
  const next = await Promise.race([reader.read(), sleep(0)]);
  // Not awaited: one half of a cloned body is cancelled only when the other is.
  reader.cancel().catch(ignore);
  return next?.done ? "too_large" : "unfinished";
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
