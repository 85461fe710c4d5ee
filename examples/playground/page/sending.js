// What a press of a button, or a reload, does with a draft.

import * as booking from "./booking.js";
import * as chat from "./chat.js";
import { createDraft, drafts, save } from "./drafts.js";
import { sendNaively } from "./naive.js";
import { setPlugged } from "./network.js";
import { beginRound, endStep } from "./timeline.js";

/**
 * @typedef {import("./drafts.js").Draft} Draft
 * @typedef {{ fields: import("./drafts.js").Fields, language: string }} Submission
 */

const APPS = { booking, chat };

/** @type {(draft: Draft, fields: Submission["fields"]) => boolean} */
const isEdited = ({ sent }, fields) => JSON.stringify(fields) !== JSON.stringify(sent);

/** @type {(draft: Draft, submission: Submission, last?: import("resilient-fetch").Status) => Draft} */
function send(draft, { fields, language }, last = draft.resilient.status) {
  const { state } = draft.naive;
  const isNaiveDue = state === "done" ? isEdited(draft, fields) : state !== "loading";
  if (!draft.sent) setPlugged(draft.scene !== "offline");
  Object.assign(draft, { sent: fields, language });
  // Marked at once, so that neither a second click nor a reload can come before the first status.
  draft.resilient.status = { jobId: draft.id, state: "pending", phase: "sending", next: "wait" };
  beginRound(draft.resilient.timeline);
  void APPS[draft.app].send(draft, last);
  if (isNaiveDue) void sendNaively(draft);
  save();
  return draft;
}

/** @param {Draft} draft */
function recover(draft) {
  // A queued job goes on where it was.
  if (!draft.isQueued) beginRound(draft.resilient.timeline);
  void APPS[draft.app].recover(draft);
  return draft;
}

/**
 * Gives the draft that it acted on, or `undefined` for a repeat that leaves nothing to do.
 * @type {(draft: Draft, submission: Submission) => Draft | undefined}
 */
export function submit(draft, submission) {
  const { status } = draft.resilient;
  if (!status) return send(draft, submission);
  const { state, next } = status;
  const isUnsettled = state === "pending" || state === "unknown";
  // The submission settles the first booking, and sends the edit only if that was not made.
  const isForm = draft.app === "booking" && !draft.isQueued;
  if (isForm && isUnsettled && isEdited(draft, submission.fields)) return send(draft, submission);
  if (state === "unknown" || next === "check_status") return recover(draft);

  const hasFailed = state === "failed" || state === "cancelled";
  if (!isEdited(draft, submission.fields)) return hasFailed ? send(draft, submission) : undefined;
  // A failure frees a booking's id for a correction. Any other edit asks for something else, which needs its own id.
  if (hasFailed && draft.app === "booking") return send(draft, submission);
  const another = createDraft(draft);
  draft.typed = { ...draft.sent };
  return send(another, submission, hasFailed ? status : undefined);
}

export function recoverAfterReload() {
  for (const draft of drafts.values()) {
    if (draft.naive.state === "loading") draft.naive.state = "lost";
    endStep(draft.naive.timeline);
    if (draft.resilient.status?.state === "pending") recover(draft);
  }
}
