import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryStore } from "resilient-fetch/queue";
import { durableObjectStore } from "resilient-fetch/workers";
import { openQueue, post } from "../queue/setup.mjs";
import { assertHas } from "../support/expect.mjs";
import { objectState } from "./objects.mjs";
import { assertPinned, fakeFetch, fixture, hex, lostAnswer, stopClocks } from "./pinned.mjs";
import { addAll, fingerprintsIn } from "./requests.mjs";

const url = "https://api.test/book";
const backoff = { baseMs: 60_000, jitter: "none" };

/** A store, and the last of what was written under each key. */
function watchedStore() {
  const [store, written] = [memoryStore(), {}];
  async function swap(key, expected, next) {
    if (!(await store.swap(key, expected, next))) return false;
    written[key] = { slot: next.slot, record: JSON.parse(next.record), body: hex(await store.body(key)) };
    return true;
  }
  const { get, list, body } = store;
  return { store: { get: get.bind(store), list: list.bind(store), body: body.bind(store), swap }, written };
}

async function storeOf(rows) {
  const store = memoryStore();
  for (const [key, { slot, record, body }] of Object.entries(rows)) {
    await store.swap(key, undefined, { slot, record: JSON.stringify(record), body: body && Buffer.from(body, "hex") });
  }
  return store;
}

test("store keys and request fingerprints", async (t) => {
  const { queue, store } = openQueue(t, { owner: () => "Hà" });
  await addAll(queue);
  assertPinned("queue-fingerprints", fingerprintsIn(await store.list()));
});

test("the keys of each kind of owner, and of their slots", async (t) => {
  const { store, written } = watchedStore();
  for (const owner of [null, "", 42, "Hà", "Há", 'ก"\\\n🛏', "\ud800"]) {
    await openQueue(t, { store, owner: () => owner }).queue.add(url, post("a", { slot: "ghế 1" }));
  }
  assertPinned("queue-keys", Object.fromEntries(Object.entries(written).map(([key, { slot }]) => [key, slot])));
});

const ANSWERS = {
  succeeded: () => new Response("", { status: 201 }),
  refused: () => Response.json({ error: { code: "no_room" } }, { status: 400, headers: { "x-request-id": "req_1" } }),
  limited: () => new Response("", { status: 429, headers: { "retry-after": "7200" } }),
  unknown: lostAnswer,
  doubtful: lostAnswer,
  billed: lostAnswer,
};
const EFFECTS = { doubtful: "idempotent", billed: "generate" };

test("records at each stage of a job's life", async (t) => {
  const advance = stopClocks(t);
  const { store, written } = watchedStore();
  const fetch = fakeFetch((request) => ANSWERS[request.url.split("/").at(-1)]());
  const { queue } = openQueue(t, { store, backoff, client: { fetch, maxAttempts: 1 }, owner: () => "Hà" });
  for (const jobId of Object.keys(ANSWERS)) {
    await queue.send(`${url}/${jobId}`, post(jobId, { effect: EFFECTS[jobId] }));
    advance(10);
  }
  await queue.add(url, post("superseded", { slot: "ghế" }));
  advance(10);
  const options = { lookup: "/by-ref/{jobId}", scope: "khách", deadlineMs: Infinity, credentials: "include" };
  await queue.add(`${url}/phòng?tên=Hà`, post("queued", { slot: "ghế", headers: { "X-Guest": "Hà" }, ...options }));
  assertPinned("queue-records", written);
});

test("those records open, and the same request is still the same job", async (t) => {
  stopClocks(t);
  const store = await storeOf(fixture("queue-records"));
  const { queue, errors } = openQueue(t, { store, client: { fetch: assert.fail }, owner: () => "Hà" });
  assert.deepEqual(
    (await queue.list()).map(({ jobId, state, reason }) => [jobId, state, reason]),
    [
      ["succeeded", "succeeded", undefined],
      ["refused", "failed", "invalid_request"],
      ["limited", "pending", "rate_limited"],
      ["unknown", "unknown", "network"],
      ["doubtful", "pending", "network"],
      ["billed", "pending", "network"],
      ["superseded", "cancelled", "superseded"],
      ["queued", "pending", undefined],
    ],
  );
  assertHas(await queue.add(`${url}/phòng?tên=Hà`, post("queued")), { state: "pending", slot: "ghế" });
  assertHas(await queue.add(`${url}/phòng?tên=Há`, post("queued")), { state: "failed", reason: "key_conflict" });
  assert.deepEqual(errors, []);
});

const endpoints = (weight, keys) => [
  { baseUrl: "https://first.test/v1", weight: 1 - weight },
  { baseUrl: "https://second.test/v1", weight, keys },
];

test("a doubtful record names its endpoint and pooled key", async (t) => {
  stopClocks(t);
  const { store, written } = watchedStore();
  const client = { fetch: fakeFetch(lostAnswer), maxAttempts: 1, endpoints: endpoints(1, ["sk-one", "sk-two"]) };
  await openQueue(t, { store, backoff, client }).queue.send("/book", post("a", { effect: "idempotent" }));
  assertPinned("queue-pooled-key", written);
});

test("that job goes back to both, though the traffic and the pool have changed", async (t) => {
  stopClocks(t)(3_600_000);
  const fetch = fakeFetch();
  const client = { fetch, endpoints: endpoints(0, ["sk-new", "sk-two", "sk-one"]) };
  const { queue } = openQueue(t, { store: await storeOf(fixture("queue-pooled-key")), client });
  await queue.drain();
  assert.deepEqual(
    fetch.calls.map((call) => [call.url, call.headers.get("authorization"), call.headers.get("idempotency-key")]),
    [["https://second.test/v1/book", "Bearer sk-one", "a"]],
  );
  assertHas(await queue.get("a"), { state: "succeeded" });
});

test("the tables of a Durable Object's queue", async (t) => {
  const state = objectState();
  const { queue } = openQueue(t, { store: durableObjectStore(state), owner: () => "Hà" });
  await queue.add(url, post("small", { slot: "ghế" }));
  await queue.add(url, post("empty", { body: "" }));
  await queue.add(url, post("none", { body: undefined }));
  await queue.add(url, post("large", { body: new Uint8Array(2 ** 20 + 2).fill(255) }));
  assertPinned("queue-tables", {
    schema: state.schema(),
    jobs: state.rows("SELECT key, slot, record ->> 'jobId' AS jobId FROM recovery_jobs_v1 ORDER BY key"),
    bodies: state.rows(
      "SELECT key, part, length(bytes) AS size, hex(substr(bytes, 1, 8)) AS start FROM recovery_bodies_v1 ORDER BY 1, 2",
    ),
  });
});
