import { concat } from "../driver/body.js";
import { ignore } from "../driver/callbacks.js";

export type Bytes = Uint8Array<ArrayBuffer>;

/** All of `body`, or `undefined` once it has passed `limit` bytes. */
export async function readUpTo(body: ReadableStream<Uint8Array> | null, limit: number): Promise<Bytes | undefined> {
  const chunks: Bytes[] = [];
  const reader = body?.getReader();
  for (let size = 0; size <= limit;) {
    const chunk = (await reader?.read())?.value;
    if (!chunk) return concat(chunks);
    chunks.push(new Uint8Array(chunk));
    size += chunk.byteLength;
  }
  // Not awaited: one half of a cloned body is cancelled only when the other is.
  reader?.cancel().catch(ignore);
  return undefined;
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
