import { decodeUtf8 } from "../core/codecs.js";
import type { CallOptions } from "../types/options.js";
import type { ServerSentEvent } from "../types/status.js";
import { type Blame, notify } from "./callbacks.js";

/** Splits what src/policy/http/stream wrote: each event's type, id and data, each ended by a carriage return, and then
 * the data of an error event. */
export function unpackEvents(
  packed: Uint8Array,
  isLastEvent: CallOptions["isLastEvent"],
  blame: Blame | undefined,
): { events: ServerSentEvent[]; hasLast: boolean; errorData?: string | undefined } {
  const fields = decodeUtf8(packed).split("\r");
  const events: ServerSentEvent[] = [];
  for (let index = 0; index < fields.length - 1; index += 3) {
    const event = { type: fields[index] || "message", data: fields[index + 2]!, id: fields[index + 1]! };
    events.push(event);
    if (isLastEvent && notify(isLastEvent, event, blame)) return { events, hasLast: true };
  }
  return { events, hasLast: false, errorData: fields.at(-1) };
}
