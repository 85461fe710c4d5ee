// What the booking's client and the chat's have in common: their limits, and hooks that keep each draft up to date.

import { drafts, save } from "./drafts.js";
import { network } from "./network.js";
import { beginStep, endStep, noteResult } from "./timeline.js";
import { timing } from "./timing.js";

/** @typedef {import("./drafts.js").Draft} Draft */

/**
 * A chat's job and a queued one have their draft's id.
 * @type {(status: import("resilient-fetch").Status, draft?: Draft) => void}
 */
export function recordStatus(status, draft = drafts.get(status.jobId)) {
  const side = draft?.resilient;
  if (!side) return;
  side.status = status;
  if (status.state === "pending") beginStep(side.timeline, status.phase);
  else endStep(side.timeline);
  save();
}

/** @type {(record: import("resilient-fetch").AttemptRecord, draft?: Draft) => void} */
export function recordAttempt({ jobId, httpStatus, startedAt, endpoint }, draft = drafts.get(jobId)) {
  const side = draft?.resilient;
  // A 428 only brings the ledger's token, and the same attempt goes on with it.
  if (!side || httpStatus === 428) return;
  // The repeat after a refresh changes no status, so its record is the first sign of it.
  if (side.timeline.steps.at(-1)?.phase === "refreshing") beginStep(side.timeline, "sending", startedAt);
  noteResult(side.timeline, httpStatus, endpoint);
  save();
}

/** One refresh serves every job that has just had a 401. */
export function recordRefresh() {
  for (const { resilient } of drafts.values()) {
    const last = resilient.timeline.steps.at(-1);
    if (last?.result === 401 && last.end === undefined) beginStep(resilient.timeline, "refreshing");
  }
  save();
}

/** @type {import("resilient-fetch").ClientOptions} */
export const clientOptions = {
  deadlineMs: timing.deadlineMs,
  attemptTimeoutMs: timing.attemptTimeoutMs,
  maxAttempts: timing.maxAttempts,
  backoff: { baseMs: timing.waitMs },
  fetch: network,
  onStatus: recordStatus,
  onAttempt: recordAttempt,
};
