// The booking, through the package. Every call for a draft has its id, so it is made once however often it is sent.

import { ResilientFetch } from "resilient-fetch";
import { indexedDbStore, RecoveryQueue } from "resilient-fetch/queue";
import { clientOptions, recordRefresh, recordStatus } from "./client-options.js";
import { save } from "./drafts.js";
import { Login } from "./login.js";
import { requestOf } from "./request.js";
import { pathOf, PRIMARY } from "./scenes.js";
import { timing } from "./timing.js";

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
  settleMs: timing.settleMs,
});

const queue = new RecoveryQueue({ client, store: indexedDbStore("playground-outbox") });
// Another tab may send a job, even while this one is closed.
queue.subscribe(recordStatus);
(await queue.list()).forEach(recordStatus);
queue.start();

/** @type {(draft: Draft) => string} */
const urlOf = (draft) => PRIMARY + pathOf(draft, "resilient");

/** @param {Draft} draft */
export function send(draft) {
  // The queue outlives the page, so it gets what must wait for the network or for a long job.
  draft.isQueued ||= !navigator.onLine || draft.scene === "long";
  save();
  const init = { ...requestOf(draft), jobId: draft.id };
  return draft.isQueued ? queue.send(urlOf(draft), { ...init, poll: true }) : client.send(urlOf(draft), init);
}

/**
 * For a booking in doubt, or one that a reload cut off. It is made only if the server lacks it.
 * @param {Draft} draft
 */
export function recover(draft) {
  // `client.check` would leave a booking that the server lacks `unknown`, with no way on.
  if (!draft.isQueued) return client.send(urlOf(draft), { ...requestOf(draft), jobId: draft.id, resume: true });
  // `force` is safe only because this server applies an id once.
  return draft.resilient.status.state === "unknown" ? queue.retry(draft.id, { force: true }) : send(draft);
}
