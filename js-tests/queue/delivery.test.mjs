import assert from "node:assert/strict";
import { test } from "node:test";
import { runModule } from "../support/child.mjs";
import { assertHas, rejection, until } from "../support/expect.mjs";
import { hang, ok, reply, reset, serve, withLookup } from "../support/server.mjs";
import { bodies, ended, held, methods, openQueue, post, skipTime } from "./setup.mjs";

const HOUR = 3_600_000;
const slow = { baseMs: 60_000, jitter: "none" };

test("add stores a job, and nothing is sent before start", async (t) => {
  const server = await serve(t, reply(201, { id: 7 }));
  const answers = [];
  const { queue, client } = openQueue(t, { onSuccess: async ({ response }) => answers.push(await response.json()) });
  const seen = [];
  queue.subscribe((status) => seen.push(status.phase ?? status.state));
  const status = await queue.add(server.url, post("a"));
  assertHas(status, { state: "pending", phase: "queued", next: "wait", jobId: "a", attempts: 0 });
  assert.ok(Object.isFrozen(status));
  assert.deepEqual(await queue.list(), [JSON.parse(JSON.stringify(status))]);
  assert.equal(server.calls.length, 0);

  queue.start();
  assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 1, httpStatus: 201 });
  assert.deepEqual(seen, ["queued", "sending", "succeeded"]);
  assert.equal(server.calls[0].headers["idempotency-key"], "a");
  assert.equal(client.job("a").getSnapshot().state, "succeeded");
  await until(() => answers.length);
  assert.deepEqual(answers, [{ id: 7 }]);
});

test("a round that runs out of attempts keeps the job, and nobody is told that it failed", async (t) => {
  const server = await serve(t, ...Array(5).fill(reply(429)), ok);
  const states = new Set();
  const note = ({ state }) => void states.add(state);
  const { queue, client, gaveUp } = openQueue(t, {
    client: { maxAttempts: 2, onStatus: note, onGiveUp: note, fallback: note },
  });
  client.job("a").subscribe(note);
  await queue.add(server.url, post("a"));
  queue.start();
  const { attempts, history } = await ended(queue, "a");
  assert.deepEqual([attempts, history.map(({ httpStatus }) => httpStatus)], [6, [429, 429, 429, 429, 429, 200]]);
  assert.deepEqual([[...states], gaveUp], [["pending", "succeeded"], []]);
});

test("after a 500 the job keeps its key, and is looked up first", async (t) => {
  const server = await serve(t, withLookup([reply(500)], [reply(503), reply(503), ok]));
  const { queue } = openQueue(t);
  await queue.add(server.url, post("a", { lookup: "/by-ref/{jobId}", backoff: slow, deadlineMs: 1000 }));
  queue.start();
  assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 1 });
  assert.deepEqual(
    server.calls.map(({ url }) => url),
    ["/", "/by-ref/a", "/by-ref/a", "/by-ref/a"],
  );
});

test("send resolves with the response, or with pending while the job stays queued", async (t) => {
  const server = await serve(t, reply(200, "done"), reply(429, "", { "retry-after": "600" }));
  const { queue } = openQueue(t);
  const twice = await Promise.all([queue.send(server.url, post("a")), queue.send(server.url, post("a"))]);
  assert.deepEqual(await Promise.all(twice.map(({ response }) => response.text())), ["done", "done"]);

  const before = Date.now();
  const outcome = await queue.send(server.url, post("b"));
  assertHas(outcome, { state: "pending", phase: "queued", reason: "rate_limited", httpStatus: 429, attempts: 1 });
  assert.ok(outcome.retryAt >= before + 600_000);
  await queue.retry("b");
  assertHas(await queue.send(server.url, post("b")), { state: "pending", attempts: 1 });
  assert.ok((await queue.drain()).wakeAt >= before + 600_000);
  assert.deepEqual(bodies(server), ["a", "b"]);
});

test("send ends by its deadline when the server hangs", async (t) => {
  const server = await serve(t, hang);
  const { queue } = openQueue(t);
  assertHas(await queue.send(server.url, post("a", { effect: "idempotent", deadlineMs: 1000 })), { state: "pending" });
});

test("send ends by its deadline when the store hangs, and the job goes if it is stored after all", async (t) => {
  const server = await serve(t, ok);
  const [{ store }, disk] = [openQueue(t), Promise.withResolvers()];
  const { queue } = openQueue(t, {
    store: { ...store, swap: (...write) => disk.promise.then(() => store.swap(...write)) },
  });
  assertHas(await queue.send(server.url, post("a", { deadlineMs: 1000 })), { state: "unknown", reason: "timeout" });
  disk.resolve();
  queue.start();
  assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 1 });
});

test("drain gives each due job one round, and says when to come back", async (t) => {
  const server = await serve(t, (call, response) => (`${call.body}` === "bad" ? reply(429) : ok)(call, response));
  const { queue } = openQueue(t, { client: { maxAttempts: 1 }, backoff: slow, concurrency: 1 });
  for (const id of ["bad", "b", "c"]) await queue.add(server.url, post(id));
  const { wakeAt, ...rest } = await queue.drain();
  assert.deepEqual([bodies(server), rest], [["bad", "b", "c"], { pending: 1, paused: false }]);
  assert.equal(wakeAt, (await queue.get("bad")).retryAt);
  await queue.drain();
  assert.equal(server.calls.length, 3);
  skipTime(t, 61_000);
  await queue.drain();
  assert.equal(server.calls.length, 4);
});

test("at most `concurrency` jobs are in flight, oldest first", async (t) => {
  const gate = held();
  const server = await serve(t, gate);
  const { queue } = openQueue(t, { concurrency: 2 });
  await Promise.all(["a", "b", "c", "d"].map((id) => queue.add(server.url, post(id))));
  queue.start();
  await until(() => gate.waiting.length === 2);
  assert.deepEqual(
    (await queue.list()).map(({ phase }) => phase),
    ["sending", "sending", "queued", "queued"],
  );
  gate.release(ok);
  await until(() => gate.waiting.length === 2);
  gate.release(ok);
  assertHas(await ended(queue, "d"), { state: "succeeded" });
});

test("a job that is waiting to retry gives its place to the next", async (t) => {
  const server = await serve(t, reply(429, "", { "retry-after": "40" }), ok);
  const { queue } = openQueue(t, { concurrency: 1 });
  await queue.add(`${server.url}/a`, post("a"));
  await queue.add(`${server.url}/b`, post("b"));
  queue.start();
  assertHas(await ended(queue, "b"), { state: "succeeded" });
  assertHas(await queue.get("a"), { state: "pending", reason: "rate_limited", attempts: 1 });
});

test("a job that gives up stays listed with its cause, and can be retried or dismissed", async (t) => {
  const server = await serve(t, reply(402, { error: { code: "insufficient_quota" } }, { "x-request-id": "r1" }), ok);
  const { queue, gaveUp, store } = openQueue(t);
  await queue.send(server.url, post("a"));
  const cause = { reason: "quota_exhausted", httpStatus: 402, providerCode: "insufficient_quota", requestId: "r1" };
  const [listed] = await queue.list();
  assertHas(listed, { state: "failed", next: "check_billing", ...cause });
  assertHas(listed.history[0], { result: "refused", ...cause });
  assert.deepEqual(
    gaveUp.map(({ jobId }) => jobId),
    ["a"],
  );

  assertHas(await queue.retry("a"), { state: "pending", phase: "queued" });
  assertHas(await rejection(queue.dismiss("a")), { code: "unfinished" });
  await queue.drain();
  assertHas(await queue.get("a"), { state: "succeeded", attempts: 2 });
  const seen = [];
  queue.subscribe((status) => seen.push(status));
  await queue.dismiss("a");
  assert.deepEqual([await store.list(), seen.map(({ removed }) => removed)], [[], [true]]);
});

test("an unknown write is sent again only by force, and can then never be called failed", async (t) => {
  const server = await serve(t, reset, reply(400), ok);
  const { queue } = openQueue(t);
  assertHas(await queue.send(server.url, post("a")), { state: "unknown", next: "check_status" });
  assertHas(await queue.send(server.url, post("a")), { state: "unknown" });
  assertHas(await rejection(queue.retry("a")), { name: "QueueError", code: "unsafe_to_repeat" });
  await queue.drain();
  assert.equal(server.calls.length, 1);
  for (const state of ["unknown", "succeeded"]) {
    await queue.retry("a", { force: true });
    await queue.drain();
    assertHas(await queue.get("a"), { state });
  }
  assert.equal(server.calls.length, 3);
});

test("adding an id twice is one job; with another request it is a conflict, until the first has failed", async (t) => {
  const server = await serve(t, reply(400), ok);
  const { queue } = openQueue(t);
  await Promise.all([queue.add(server.url, post("a")), queue.add(server.url, post("a"))]);
  const corrected = post("a", { body: "corrected" });
  assertHas(await queue.add(server.url, corrected), { state: "failed", reason: "key_conflict" });
  assertHas((await queue.list())[0], { state: "pending" });
  await queue.drain();
  assertHas(await queue.send(server.url, corrected), { state: "succeeded" });
  assertHas(await queue.add(server.url, corrected), { state: "succeeded" });
  assert.deepEqual([bodies(server), (await queue.list()).length], [["a", "corrected"], 1]);
});

test("cancel is cancelled before a send, and unknown during one, from any tab", async (t) => {
  const server = await serve(t, hang);
  const { queue, store } = openQueue(t);
  await queue.add(server.url, post("a"));
  await queue.add(server.url, post("b"));
  assertHas(await queue.cancel("a"), { state: "cancelled" });
  queue.start();
  await until(() => server.calls.length);
  assertHas(await openQueue(t, { store }).queue.cancel("b"), { state: "unknown", stoppedBy: "abort" });
  await server.calls[0].closed;
  assert.deepEqual([bodies(server), await queue.cancel("none")], [["b"], undefined]);
});

test("a cancel that comes while the send is being recorded leaves no doubt", async (t) => {
  const server = await serve(t, ok);
  const { store } = openQueue(t);
  let cancelled;
  const swap = async (...write) => {
    const done = await store.swap(...write);
    if (write[2].record.includes('"sending"')) cancelled ??= queue.cancel("a");
    await new Promise(setImmediate);
    return done;
  };
  const owner = () => new Promise((resolve) => setTimeout(resolve, cancelled ? 30 : 0));
  const { queue } = openQueue(t, { store: { ...store, swap }, owner: () => (cancelled ? owner() : null) });
  await queue.send(server.url, post("a"));
  assertHas(await cancelled, { state: "cancelled", attempts: 0, history: [] });
  assert.equal(server.calls.length, 0);
});

test("stop lets a send in flight finish, and starts no other", async (t) => {
  const gate = held();
  const server = await serve(t, gate);
  const { queue } = openQueue(t, { concurrency: 1 });
  for (const id of ["a", "b"]) await queue.add(server.url, post(id));
  queue.start();
  await until(() => gate.waiting.length);
  const stopped = queue.stop();
  gate.release(ok);
  await stopped;
  assert.deepEqual(
    (await queue.list()).map(({ state, attempts }) => [state, attempts]),
    [
      ["succeeded", 1],
      ["pending", 0],
    ],
  );
});

test("a 202 with no look-up is left with the server", async (t) => {
  const server = await serve(t, reply(202));
  const { queue } = openQueue(t);
  for (const effect of ["write", "idempotent", "generate"]) {
    assertHas(await queue.send(server.url, post(effect, { effect })), { state: "pending", phase: "accepted" });
  }
  skipTime(t, HOUR);
  assertHas(await queue.drain(), { pending: 0 });
  assert.equal(server.calls.length, 3);
});

test("at its age an unsent job fails, and a doubtful one is looked up once more", async (t) => {
  const server = await serve(t, withLookup([ok], [ok]));
  const { queue, gaveUp } = openQueue(t);
  await queue.add(server.url, post("unsent"));
  await queue.add(server.url, post("doubtful", { resume: true, effect: "idempotent" }));
  await queue.add(server.url, post("found", { resume: true, lookup: "/{jobId}" }));
  skipTime(t, 23 * HOUR);
  await queue.drain();
  const verdicts = (await queue.list()).map(({ state, reason }) => `${state} ${reason}`);
  assert.deepEqual(verdicts, ["failed expired", "unknown expired", "succeeded undefined"]);
  assert.deepEqual([methods(server), gaveUp.length], [["GET"], 2]);
});

test("past the key's life, a doubtful idempotent job is a write", async (t) => {
  const server = await serve(t, reset);
  const { queue } = openQueue(t, { maxAgeMs: 72 * HOUR, client: { maxAttempts: 1 }, backoff: slow });
  assertHas(await queue.send(server.url, post("a", { effect: "idempotent" })), { state: "pending" });
  skipTime(t, 24 * HOUR);
  await queue.drain();
  assertHas(await queue.get("a"), { state: "unknown", stoppedBy: "unsafe_to_repeat" });
  assertHas(await rejection(queue.retry("a")), { code: "unsafe_to_repeat" });
  assert.equal(server.calls.length, 1);
});

test("finished jobs lose their bodies at once, and are pruned after keepMs or keepFailedMs", async (t) => {
  const server = await serve(t, ok, reply(400));
  const { queue, store } = openQueue(t);
  for (const id of ["good", "bad"]) await queue.send(server.url, post(id));
  const kept = await Promise.all((await store.list()).map(({ key }) => store.body(key)));
  assert.deepEqual(
    kept.map((body) => body?.length),
    [undefined, 3],
  );
  for (const [hours, ids] of [
    [23, ["good", "bad"]],
    [1, ["bad"]],
    [29 * 24, []],
  ]) {
    skipTime(t, hours * HOUR);
    await queue.drain();
    assert.deepEqual(
      (await queue.list()).map(({ jobId }) => jobId),
      ids,
    );
  }
  assert.deepEqual(await queue.drain(), { wakeAt: undefined, pending: 0, paused: false });
});

test("a newer job in a slot supersedes unsent ones", async (t) => {
  const server = await serve(t, ok);
  const { queue } = openQueue(t);
  const slots = { a: "ร่าง", b: "ร่าง", other: "จ่าง", c: "ร่าง" };
  await Promise.all(Object.entries(slots).map(([id, slot]) => queue.add(server.url, post(id, { slot }))));
  assertHas(await queue.get("b"), { state: "cancelled", reason: "superseded", slot: "ร่าง" });
  await queue.drain();
  assert.deepEqual(bodies(server).toSorted(), ["c", "other"]);
});

test("a newer job aborts a generate in flight, from another tab too", async (t) => {
  const server = await serve(t, hang, ok);
  const { queue, store } = openQueue(t);
  const draft = { slot: "draft", effect: "generate" };
  const first = queue.send(server.url, post("a", draft));
  await until(() => server.calls.length);
  assertHas(await openQueue(t, { store }).queue.send(server.url, post("b", draft)), { state: "succeeded" });
  assertHas(await first, { state: "cancelled", reason: "superseded", possiblyBilled: 1 });
  await server.calls[0].closed;
});

test("a write in flight is settled before the next in its slot leaves", async (t) => {
  const [write, lookup] = [held(), held()];
  const server = await serve(t, withLookup([write, ok], [lookup]));
  const { queue } = openQueue(t);
  const init = { slot: "s", lookup: "/{jobId}" };
  queue.start();
  await queue.add(server.url, post("a", init));
  await until(() => write.waiting.length);
  await queue.add(server.url, post("b", init));
  await queue.add(server.url, post("c", init));
  write.release(reply(500));
  await until(() => lookup.waiting.length);
  assertHas(await queue.get("c"), { phase: "queued", attempts: 0 });
  lookup.release(ok);
  await ended(queue, "c");
  assert.deepEqual(
    (await queue.list()).map(({ state }) => state),
    ["succeeded", "cancelled", "succeeded"],
  );
  assert.deepEqual(bodies(server), ["a", "c"]);
});

test("a failed job cannot be retried over a newer one in its slot", async (t) => {
  const server = await serve(t, reply(400), ok);
  const { queue } = openQueue(t);
  for (const id of ["a", "b"]) await queue.send(server.url, post(id, { slot: "s" }));
  await queue.dismiss("b");
  assertHas(await rejection(queue.retry("a")), { code: "superseded" });
});

test("three queues on one store send each job once, and all see it end", async (t) => {
  const server = await serve(t, ok);
  const { queue, store } = openQueue(t);
  const ids = Array.from({ length: 60 }, (_, index) => `job-${index}`);
  const tabs = [queue, openQueue(t, { store }).queue, openQueue(t, { store }).queue].map((tab) => {
    const done = new Set();
    tab.subscribe(({ jobId, state }) => state === "succeeded" && done.add(jobId));
    tab.start();
    return done;
  });
  await Promise.all(ids.map((id) => queue.add(server.url, post(id))));
  await until(() => tabs.every((done) => done.size === ids.length));
  assert.deepEqual(bodies(server).toSorted(), ids.toSorted());
});

test("a started queue keeps Node alive through a backoff, and lets it exit when no job is pending", async (t) => {
  const server = await serve(t, reply(429), ok);
  const printed = await runModule(`
    import { ResilientFetch } from "resilient-fetch";
    import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
    const [client, onSuccess] = [new ResilientFetch({ maxAttempts: 1 }), ({ attempts }) => console.log(\`\${attempts}\`)];
    const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null, backoff: { baseMs: 300 }, onSuccess });
    queue.start();
    await queue.add("${server.url}", { method: "POST" });
  `);
  assert.equal(printed, "2");
});
