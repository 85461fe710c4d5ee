// What the booking's client and the chat's have in common: their limits, and hooks that keep each draft up to date.

import { drafts, save } from "./drafts.js";
import { network } from "./network.js";
import { beginStep, endStep, noteResult } from "./timeline.js";
import { timing } from "./timing.js";

/** @param {import("resilient-fetch").Status} status */
export function recordStatus(status) {
  const side = drafts.get(status.jobId)?.resilient;
  if (!side) return;
  side.status = status;
  if (status.state === "pending") beginStep(side.timeline, status.phase);
  else endStep(side.timeline);
  save();
}

/** @param {import("resilient-fetch").AttemptRecord} record */
function recordAttempt({ jobId, httpStatus, startedAt }) {
  const side = drafts.get(jobId)?.resilient;
  if (!side) return;
  // The repeat after a refresh changes no status, so its record is the first sign of it.
  if (side.timeline.steps.at(-1)?.phase === "refreshing") beginStep(side.timeline, "sending", startedAt);
  noteResult(side.timeline, httpStatus);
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
