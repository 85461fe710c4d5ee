import { callerMistake } from "../core/mistake.js";
import { attempt } from "../driver/callbacks.js";
import type { ErrorListener } from "./ledger-link.js";

const MOST_BYTES = 1024;

/** A job's label as JSON. One that cannot be kept goes to `onError`, and the job runs without it. */
export function labelText(labelOf: () => unknown, onError: ErrorListener): Promise<string | undefined> {
  return attempt(async () => {
    const text: string | undefined = JSON.stringify(await labelOf());
    if (new TextEncoder().encode(text).length <= MOST_BYTES) return text;
    throw callerMistake(`option "label" must be JSON of at most ${MOST_BYTES} bytes, so it was dropped`);
  }, onError);
}
