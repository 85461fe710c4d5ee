// The booking, through the package. A submission owns its job, so it is made once however often it is sent.

import { ResilientFetch, submission } from "resilient-fetch";
import { indexedDbStore, RecoveryQueue } from "resilient-fetch/queue";
import { clientOptions, recordAttempt, recordRefresh, recordStatus } from "./client-options.js";
import { save } from "./drafts.js";
import { Login } from "./login.js";
import { requestOf } from "./request.js";
import { pathOf, PRIMARY } from "./scenes.js";

/** @typedef {import("./drafts.js").Draft} Draft */

const login = await Login.start();
const client = new ResilientFetch({
  ...clientOptions,
  owner: null,
  headers: () => login.headers(),
  refresh() {
    recordRefresh();
    return login.renew();
  },
  lookup: "booking?ref={jobId}",
});

const queue = new RecoveryQueue({ client, store: indexedDbStore("playground-outbox") });
// Another tab may send a job, even while this one is closed.
queue.subscribe((status) => recordStatus(status));
for (const status of await queue.list()) recordStatus(status);
queue.start();

/** @type {(draft: Draft) => string} */
const urlOf = (draft) => PRIMARY + pathOf(draft, "resilient");

/** @type {Map<Draft, import("resilient-fetch").Submission>} */
const forms = new Map();

/** @type {(draft: Draft) => import("resilient-fetch").Submission} */
function formOf(draft) {
  const onStatus = (status) => recordStatus(status, draft);
  const onAttempt = (record) => recordAttempt(record, draft);
  if (!forms.has(draft))
    forms.set(draft, submission(client, { name: draft.id, url: urlOf(draft), onStatus, onAttempt }));
  return forms.get(draft);
}

/** @param {Draft} draft */
export function send(draft) {
  // The queue outlives the page, so it gets what must wait for the network or for a long job.
  draft.isQueued ??= !navigator.onLine || draft.scene === "long";
  save();
  const { body, ...init } = requestOf(draft);
  if (!draft.isQueued) return formOf(draft).submit(body, init);
  return queue.send(urlOf(draft), { ...init, body, jobId: draft.id, poll: true });
}

/** @param {Draft} draft */
async function recoverForm(draft) {
  const outcome = await formOf(draft).recover();
  if (outcome?.state !== "succeeded") return;
  // After an edit, it may be the earlier details that were booked.
  const booked = await outcome.response?.json().catch(() => undefined);
  if (booked?.room) draft.sent = booked;
  save();
}

/**
 * For a booking in doubt, or one that a reload cut off.
 * @param {Draft} draft
 */
export function recover(draft) {
  if (!draft.isQueued) return recoverForm(draft);
  // `force` is safe only because this server applies an id once.
  return draft.resilient.status.state === "unknown" ? queue.retry(draft.id, { force: true }) : send(draft);
}
