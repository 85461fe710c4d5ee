import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { until } from "../support/expect.mjs";
import { quick } from "../support/server.mjs";

/** A queue with a client of its own, as a fresh tab has. It stops when test `t` ends. */
export function openQueue(t, { client: clientOptions, ...options } = {}) {
  const [errors, gaveUp] = [[], []];
  const client = new ResilientFetch({ ...quick, ...clientOptions });
  const store = options.store ?? memoryStore();
  const queue = new RecoveryQueue({
    client,
    store,
    owner: null,
    ...quick,
    onError: (error) => errors.push(error),
    onGiveUp: (outcome) => gaveUp.push(outcome),
    ...options,
  });
  t.after(() => void queue.stop());
  return { queue, client, store, errors, gaveUp };
}

export const post = (jobId, init) => ({ method: "POST", body: jobId, jobId, ...init });
export const bodies = (server) => server.calls.filter(({ method }) => method !== "GET").map(({ body }) => `${body}`);
export const methods = (server) => server.calls.map(({ method }) => method);

/** The job's status once it is no longer pending. */
export async function ended(queue, jobId) {
  await until(async () => (await queue.get(jobId)).state !== "pending");
  return queue.get(jobId);
}

/** What a crash at this moment would leave: the same data, with no lock held. */
export async function afterCrash(store) {
  const copy = memoryStore();
  for (const { key, record } of await store.list()) {
    const { owner, slot } = JSON.parse(record);
    await copy.swap(key, undefined, {
      record,
      body: await store.body(key),
      slot: slot && JSON.stringify([owner, slot]),
    });
  }
  return copy;
}

/** A handler that holds each request until `release` is given the handler that answers them. */
export function held() {
  const waiting = [];
  const handler = (...exchange) => waiting.push(exchange);
  return Object.assign(handler, { waiting, release: (answer) => waiting.splice(0).forEach((args) => answer(...args)) });
}

/** Moves the wall clock, for the rest of test `t`. */
export function skipTime(t, ms) {
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + ms);
}
