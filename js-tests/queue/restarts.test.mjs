import assert from "node:assert/strict";
import { test } from "node:test";
import { assertHas, until } from "../support/expect.mjs";
import { hang, ok, reply, reset, serve, withLookup } from "../support/server.mjs";
import { afterCrash, ended, methods, openQueue, post, skipTime } from "./setup.mjs";

/** Starts a job, and once `isTime` holds opens a second queue on what a crash would have left of the first. */
async function crash(t, url, init, isTime, options) {
  const first = openQueue(t, options);
  await first.queue.add(url, post("a", init));
  first.queue.start();
  await until(async () => isTime(await first.queue.get("a")));
  const store = await afterCrash(first.store);
  await first.queue.cancel("a");
  return openQueue(t, { ...options, store });
}

test("a write that was in flight is unknown, and its history says so", async (t) => {
  const server = await serve(t, hang);
  const { queue, gaveUp } = await crash(t, `${server.url}/book?seat=1`, {}, () => server.calls.length);
  await queue.drain();
  const status = await queue.get("a");
  assertHas(status, { state: "unknown", attempts: 1 });
  assertHas(status.history[0], { attempt: 1, result: "doubtful", url: `${server.url}/book` });
  assert.deepEqual([server.calls.length, gaveUp.length], [1, 1]);
});

test("an idempotent job that was in flight is resent with its key, and its count goes on", async (t) => {
  const server = await serve(t, hang, ok);
  const { queue } = await crash(t, server.url, { effect: "idempotent" }, () => server.calls.length);
  await queue.drain();
  assertHas(await queue.get("a"), { state: "succeeded", attempts: 2 });
  assertHas(server.calls[1].headers, { "idempotency-key": "a", "x-attempt": "2" });
});

test("absent is believed only settleMs after the takeover, even if that is past the deadline", async (t) => {
  const server = await serve(t, withLookup([hang, ok], [reply(404)]));
  const init = { lookup: "/{jobId}", settleMs: 700, deadlineMs: 600, attemptTimeoutMs: Infinity };
  const { queue } = await crash(t, server.url, init, () => server.calls.length);
  skipTime(t, 60_000);
  const takeover = performance.now();
  queue.start();
  assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 2 });
  assert.equal(methods(server)[1], "GET");
  assert.ok(server.calls.at(-1).at >= takeover + 700);
});

test("with no settleMs, an absent write ends unknown", async (t) => {
  const server = await serve(t, withLookup([ok], [reply(404)]));
  const { queue } = openQueue(t);
  await queue.add(server.url, post("a", { resume: true, lookup: "/{jobId}", deadlineMs: 200 }));
  queue.start();
  assertHas(await ended(queue, "a"), { state: "unknown" });
  assert.ok(!methods(server).includes("POST"));
});

test("that the server had the job survives a crash, so absent is never believed", async (t) => {
  const server = await serve(t, withLookup([reply(500)], [reply(202), hang, reply(404)]));
  const init = { lookup: "/{jobId}", settleMs: 0, deadlineMs: 1000 };
  const { queue } = await crash(t, server.url, init, () => server.calls.length === 3);
  queue.start();
  assertHas(await ended(queue, "a"), { state: "unknown", attempts: 1 });
});

test("a crash during the server's wait leaves no doubt, and keeps the wait", async (t) => {
  const server = await serve(t, reply(429, "", { "retry-after": "30" }), ok);
  const { queue } = await crash(t, server.url, {}, ({ phase }) => phase === "backoff");
  await queue.retry("a");
  await queue.drain();
  assertHas(await queue.send(server.url, post("a")), { state: "pending", attempts: 1, reason: "rate_limited" });
  skipTime(t, 46_000);
  await queue.drain();
  assertHas(await queue.get("a"), { state: "succeeded", attempts: 2 });
});

test("a doubtful job stays with the endpoint that it was sent to", async (t) => {
  const [first, standby] = [await serve(t, reply(429), ok), await serve(t, hang, ok)];
  const client = { endpoints: [{ baseUrl: first.url }, { baseUrl: standby.url, weight: 0 }] };
  const { queue } = await crash(t, "/book", { effect: "idempotent" }, () => standby.calls.length, { client });
  await queue.drain();
  assertHas(await queue.get("a"), { state: "succeeded" });
  assert.deepEqual([first.calls.length, standby.calls.length], [1, 2]);
});

test("a generate keeps its cap on cost across crashes and rounds, until a retry", async (t) => {
  const server = await serve(t, hang, reset, reset, reset, ok);
  const init = { effect: "generate", maxRegenerations: 2, maxAttempts: 1 };
  const { queue } = await crash(t, server.url, init, () => server.calls.length);
  queue.start();
  assertHas(await ended(queue, "a"), { state: "failed", possiblyBilled: 3, attempts: 3 });
  await queue.retry("a");
  assertHas(await ended(queue, "a"), { state: "succeeded", possiblyBilled: 4 });
});

test("a direct call's doubt and the server's wait are stored with the job", async (t) => {
  const server = await serve(t, reset, reply(429, "", { "retry-after": "600" }));
  const first = openQueue(t);
  for (const id of ["doubtful", "limited"]) {
    await first.client.send(server.url, post(id));
    await first.queue.add(server.url, post(id));
  }
  const { queue } = openQueue(t, { store: await afterCrash(first.store) });
  await queue.drain();
  assert.deepEqual(
    (await queue.list()).map(({ state }) => state),
    ["unknown", "pending"],
  );
  assert.equal(server.calls.length, 2);
});

test("the driver, killed at each operation of its store or network, loses and repeats nothing", async (t) => {
  const jobs = { plain: {}, looked: { lookup: "/{jobId}", settleMs: 0 }, old: { slot: "s" }, new: { slot: "s" } };
  const verdicts = new Set();
  for (let [fatal, died] = [0, true]; died; fatal++) {
    const [applied, refused, acknowledged] = [[], new Set(), []];
    const fetch = async (url, { method, headers }) => {
      if (method !== "POST") return new Response(null, { status: applied.includes(url.split("/").pop()) ? 200 : 404 });
      const id = headers["idempotency-key"];
      if (!refused.has(id) && refused.add(id)) return new Response(null, { status: 429 });
      applied.push(id);
      return new Response(null, { status: id === "looked" ? 500 : 200 });
    };
    let [steps, die] = [0];
    const death = new Promise((resolve) => (die = () => resolve(true)));
    const step = () => steps++ >= fatal && new Promise(die);
    const mortal =
      (operation) =>
      async (...args) => {
        await step();
        const result = await operation(...args);
        await step();
        return result;
      };
    const client = { backoff: { baseMs: 0 }, retryBudget: false };
    const { store } = openQueue(t);
    const dying = Object.fromEntries(Object.entries(store).map(([name, method]) => [name, mortal(method)]));
    const first = openQueue(t, { store: dying, client: { ...client, fetch: mortal(fetch), deadlineMs: 2000 } }).queue;
    const life = async () => {
      for (const [id, init] of Object.entries(jobs))
        acknowledged.push((await first.add("http://127.0.0.1/", post(id, init))).jobId);
      await first.drain();
    };
    died = await Promise.race([death, life()]);
    await new Promise(setImmediate);

    const { queue, errors } = openQueue(t, { store: { ...store }, client: { ...client, fetch } });
    await until(async () => (await queue.drain()).pending === 0);
    const states = Object.fromEntries((await queue.list()).map(({ jobId, state }) => [jobId, state]));
    const where = `killed at step ${fatal}: ${JSON.stringify({ states, applied })}`;
    assert.deepEqual([applied.length, errors], [new Set(applied).size, []], where);
    assert.ok(
      acknowledged.every((id) => id in states),
      where,
    );
    for (const [id, state] of Object.entries(states)) {
      const allowed =
        id === "old" && states.new ? ["cancelled"] : id === "looked" ? ["succeeded"] : ["succeeded", "unknown"];
      assert.ok(allowed.includes(state), where);
      if (state !== "unknown") assert.equal(applied.includes(id), state === "succeeded", where);
      verdicts.add(`${state} ${applied.includes(id)}`);
    }
    if (!died) t.diagnostic(`${fatal} points of death`);
  }
  assert.deepEqual([...verdicts].toSorted(), ["cancelled false", "succeeded true", "unknown false", "unknown true"]);
});
