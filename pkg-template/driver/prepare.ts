import { keep } from "./body.js";
import type { Call } from "./call.js";
import { fingerprint, scopedKey } from "./fingerprint.js";
import { type Event, EventKind } from "./protocol.js";

export interface Preparation {
  readonly limit: number;
  readonly wantsFingerprint: boolean;
  /** What to derive a scoped key from, if one is wanted. */
  readonly keyToScope: string | undefined;
}

/** `undefined` if the call needs `prepare`. Most do not, and their first status is there when the call returns. */
export function prepareAtOnce(call: Call, { keyToScope }: Preparation): Event | undefined {
  const content = call.body ? "replayable" in call.body && call.body.replayable : "";
  if (keyToScope !== undefined || (typeof content !== "string" && !ArrayBuffer.isView(content))) return undefined;
  return [EventKind.Prepared, fingerprint(call, content), "", true];
}

export async function prepare(
  call: Call,
  { limit, wantsFingerprint, keyToScope }: Preparation,
  signal: AbortSignal,
): Promise<Event> {
  if (call.body && "unread" in call.body) call.body = await keep(call.body, limit, signal);
  const key = keyToScope === undefined ? "" : await scopedKey(call, keyToScope);
  const replayable = !call.body || "replayable" in call.body;
  if (!wantsFingerprint) return [EventKind.Prepared, "", key, replayable];
  const content = call.body && "replayable" in call.body ? call.body.replayable : "";
  if (!(content instanceof Blob)) return [EventKind.Prepared, fingerprint(call, content), key, replayable];
  // A large file is known by its size and its start.
  const start = new Uint8Array(await content.slice(0, limit).arrayBuffer());
  return [EventKind.Prepared, fingerprint(call, start) + (content.size > limit ? content.size : ""), key, true];
}
