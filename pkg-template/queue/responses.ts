// A success's response, kept with its job in place of the request's body.

import { headerMap } from "../driver/headers.js";
import type { Entry } from "./entries.js";
import { stored, unreadable } from "./error.js";
import type { StoredResponse } from "./record.js";
import type { Setup } from "./setup.js";
import type { QueueStore } from "./store.js";

export interface KeptResponse {
  readonly head: StoredResponse;
  readonly body: Uint8Array;
}

/** `undefined` if its body is too large, or was lost. The response stays unread. */
export async function toKeep({ policy, limits }: Setup, response: Response): Promise<KeptResponse | undefined> {
  const buffer = await response
    .clone()
    .arrayBuffer()
    .catch(() => undefined);
  if (!buffer || buffer.byteLength > limits.maxRequestBytes || response.status < 200) return undefined;
  const headers = Object.entries(headerMap(response.headers)).filter(([name, value]) =>
    policy.keepsHeader(name, value),
  );
  const head = { status: response.status, headers: Object.fromEntries(headers), bodyBytes: buffer.byteLength };
  return { head, body: new Uint8Array(buffer) };
}

export async function readKept(
  store: QueueStore,
  key: string,
  read: () => Promise<Entry>,
): Promise<Response | undefined> {
  const { record, status: listed, text } = await read();
  if (!listed || !record?.response) return undefined;
  const { status, headers, bodyBytes } = record.response;
  const body = await stored(() => store.body(key));
  // The job may have been dismissed meanwhile, and its id used again.
  if ((await read()).text !== text) return readKept(store, key, read);
  if (body?.byteLength !== bodyBytes) throw unreadable("corrupt_record", key);
  return new Response(bodyBytes > 0 ? (body as BodyInit) : null, { status, headers });
}
