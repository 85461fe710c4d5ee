// The chat, through the package.

import { ResilientFetch, ResilientFetchError } from "resilient-fetch";
import { clientOptions, recordStatus } from "./client-options.js";
import { save } from "./drafts.js";
import { requestOf } from "./request.js";
import { pathOf, PRIMARY, STANDBY } from "./scenes.js";

/** @typedef {import("./drafts.js").Draft} Draft */

const client = new ResilientFetch({
  ...clientOptions,
  endpoints: [{ baseUrl: PRIMARY }, { baseUrl: STANDBY, weight: 0 }],
});

/**
 * A path may go to either endpoint, and a whole URL only to where it says.
 * @type {(draft: Draft) => string}
 */
const urlOf = (draft) => (draft.scene === "failover" ? "" : PRIMARY) + pathOf(draft, "resilient");

/** @type {(draft: Draft) => boolean} */
const isResumable = ({ scene }) => scene === "resume";

/** @type {(draft: Draft, stream: AsyncIterable<{ data: string }>) => Promise<void>} */
async function read({ resilient }, stream) {
  resilient.answer = "";
  try {
    for await (const { data } of stream) {
      if (data !== "[DONE]") resilient.answer += JSON.parse(data).choices[0].delta.content;
      save();
    }
  } catch (error) {
    // The status already says why.
    if (!(error instanceof ResilientFetchError)) throw error;
  }
}

/**
 * @param {Draft} draft
 * @param {import("resilient-fetch").Status} [last] How the last answer ended. A wait that it was given holds this one.
 */
export async function send(draft, last) {
  const waitMs = (last?.retryAt ?? 0) - Date.now();
  if (waitMs > 0) {
    recordStatus({ ...last, jobId: draft.id, state: "pending", phase: "waiting", next: "wait" });
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
  const init = { ...requestOf(draft), jobId: draft.id, effect: "generate", resumable: isResumable(draft) };
  return read(draft, client.stream(urlOf(draft), init));
}

/**
 * For an answer that a reload cut off. One that the server did not keep would be billed again, so the person decides.
 * @param {Draft} draft
 */
export function recover(draft) {
  const { status } = draft.resilient;
  if (isResumable(draft)) return send(draft, status);
  // A page that is closing takes the end of its own request for a network error.
  const wasWaiting = ["waiting", "backoff"].includes(status.phase) && status.reason !== "network";
  const ending = wasWaiting ? { next: "try_later" } : { reason: "incomplete", next: "regenerate" };
  recordStatus({ ...status, state: "failed", ...ending });
}
