import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ResilientFetch } from "resilient-fetch";
import { assertHas, until } from "../support/expect.mjs";
import { after, events, hang, ok, quick, reply, reset, serve } from "../support/server.mjs";

const many = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

test("in an outage the cool-down or the budget holds calls near one a job, unless both are off", async (t) => {
  const server = await serve(t, reply(503));
  for (const [options, stoppedBy] of [
    [{}, "deadline"],
    [{ cooldown: false }, "retry_budget"],
  ]) {
    const client = new ResilientFetch({ ...quick, deadlineMs: 3000, ...options });
    const outcomes = await many(200, () => client.send(server.url));
    assert.ok(client.stats().attempts <= 250, `${client.stats().attempts}`);
    assert.ok(outcomes.filter((outcome) => outcome.stoppedBy === stoppedBy).length > 100);
  }
  const unbounded = new ResilientFetch({ ...quick, retryBudget: false, cooldown: false });
  await many(50, () => unbounded.send(server.url));
  assertHas(unbounded.stats(), {
    calls: 50,
    attempts: 200,
    failedAttempts: 200,
    reasons: { overloaded: 50 },
    inFlight: 0,
    waiting: 0,
  });
});

test("one call's long wait holds the others to its path and credential, and only for two seconds", async (t) => {
  const server = await serve(t, reply(429, "", { "retry-after": "3600" }), ok);
  const [client, statuses] = [new ResilientFetch({ deadlineMs: 10_000 }), []];
  await client.send(`${server.url}/a`);
  const held = client.send(`${server.url}/a?page=2`, { onStatus: (status) => statuses.push(status) });
  const others = [client.send(`${server.url}/b`), client.send(`${server.url}/a`, { headers: { "x-api-key": "k" } })];
  assertHas(client.stats(), { inFlight: 2, waiting: 1 });
  assertHas(client.stats().lanes[0], { origin: server.url, path: "/a", state: "holding", waiting: 1 });
  for (const outcome of await Promise.all([held, ...others])) assertHas(outcome, { state: "succeeded", attempts: 1 });
  assertHas(statuses[0], { phase: "waiting", reason: "rate_limited" });
  assert.ok(server.calls[3].at - server.calls[0].at >= 2000);
});

test("stats name the model that is paced, and another model is not held", async (t) => {
  let freeAt = 0;
  const server = await serve(t, (call, response) => {
    if (JSON.parse(call.body).model === "small") return ok(call, response);
    if (call.at < freeAt) return reply(429)(call, response);
    freeAt = call.at + 50;
    ok(call, response);
  });
  const client = new ResilientFetch({ ...quick, effect: "generate", maxAttempts: 10 });
  const ask = (model) => client.send(`${server.url}/chat?key=secret`, { method: "POST", body: `{"model":"${model}"}` });
  const large = many(40, () => ask("large"));
  let lane;
  await until(() => (lane = client.stats().lanes.find(({ state, waiting }) => state === "pacing" && waiting > 0)));
  assertHas(lane, { origin: server.url, path: "/chat", model: "large", reason: "rate_limited" });
  assert.ok(lane.perSecond > 0);
  const phases = [];
  await client.send(`${server.url}/chat?key=secret`, {
    method: "POST",
    body: '{"model":"small"}',
    onStatus: (status) => phases.push(status.phase),
  });
  assert.ok(!phases.includes("waiting"), `${phases}`);
  for (const outcome of await large) assert.equal(outcome.state, "succeeded");
});

test("headers that say nothing is left start a cool-down before any 429", async (t) => {
  const server = await serve(
    t,
    reply(200, "", { "x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "700ms" }),
    ok,
  );
  const [client, phases] = [new ResilientFetch(), []];
  await client.send(server.url);
  await client.send(server.url, { onStatus: (status) => phases.push(status.phase) });
  assert.ok(server.calls[1].at - server.calls[0].at >= 700);
  assert.equal(phases[0], "waiting");
});

test("six parallel failures at a threshold of five: one probe after the pause, and the breaker recovers", async (t) => {
  let answer = reply(500);
  const server = await serve(t, (...call) => answer(...call));
  const changes = [];
  const client = new ResilientFetch({
    maxAttempts: 1,
    breaker: { openMs: 700 },
    onBreaker: ({ state }) => changes.push(state),
  });
  await many(6, () => client.send(server.url));
  const refused = await client.send(server.url);
  assertHas(refused, { state: "failed", reason: "circuit_open", stoppedBy: "circuit_open", attempts: 0 });
  assertHas(client.stats().breakers[0], { origin: server.url, state: "open" });
  await sleep(refused.retryAt - Date.now() + 20);

  answer = hang;
  await client.send(server.url, { signal: AbortSignal.timeout(200) });
  answer = after(50, ok);
  const probes = await many(5, () => client.send(server.url));
  assert.deepEqual(
    probes.map((outcome) => outcome.attempts),
    [1, 0, 0, 0, 0],
  );
  await client.send(server.url);
  assert.deepEqual(changes, ["open", "half_open", "closed"]);
});

test("the caller's own faults do not trip the breaker", async (t) => {
  const [server, client] = [await serve(t, reply(400)), new ResilientFetch({ breaker: { failures: 1 } })];
  await client.send(server.url);
  assertHas(await client.send(server.url), { reason: "invalid_request" });
});

test("slots go first in, first out, and overflow is queue_full", async (t) => {
  const server = await serve(t, after(20, ok));
  const client = new ResilientFetch({ maxConcurrent: 1, maxWaiting: 4 });
  const calls = many(6, (index) => client.send(`${server.url}/${index}`, { jobId: `job-${index}` }));
  assertHas(client.stats(), { inFlight: 1, waiting: 4 });
  assert.equal(client.job("job-2").getSnapshot().phase, "waiting");
  assertHas((await calls)[5], { state: "failed", reason: "queue_full", attempts: 0 });
  assert.deepEqual(
    server.calls.map((call) => call.url),
    ["/0", "/1", "/2", "/3", "/4"],
  );
});

test("a stream holds its slot, time in line counts, and a backoff holds none", async (t) => {
  const server = await serve(t, events("data: a\n\n", hang), reply(500), ok);
  const client = new ResilientFetch({ maxConcurrent: 1 });
  for await (const event of client.stream(server.url)) {
    assert.equal(event.data, "a");
    assertHas(await client.send(server.url, { method: "POST", deadlineMs: 50 }), {
      state: "failed",
      reason: "timeout",
      attempts: 0,
    });
    break;
  }
  await many(2, (index) => client.send(`${server.url}/${index}`, { backoff: { baseMs: 600 } }));
  assert.deepEqual(
    server.calls.slice(1).map((call) => call.url),
    ["/0", "/1", "/0"],
  );
});

test("a large body that is never read gives its slot back", async (t) => {
  const [server, client] = [await serve(t, reply(200, "x".repeat(2e6))), new ResilientFetch({ maxConcurrent: 1 })];
  const unread = await client.fetch(server.url);
  await until(() => client.stats().inFlight === 0);
  assert.equal((await unread.text()).length, 2e6);
});

test("the rate limit spaces sends after its burst", async () => {
  const times = [];
  const fetch = async () => (times.push(performance.now()), new Response());
  const [client, start] = [new ResilientFetch({ fetch, rateLimit: { perSecond: 20, burst: 3 } }), performance.now()];
  const calls = many(9, () => client.send("http://127.0.0.1/"));
  assert.ok(times.length >= 3);
  await calls;
  assert.ok(times[8] - start >= 290);
});

test("a fallback answers a failed job and never an unknown write", async (t) => {
  const cached = new Response("cached");
  const client = new ResilientFetch({ ...quick, deadlineMs: 1000, fallback: async () => cached });
  for (const answer of [reply(503), hang]) {
    const outcome = await client.send((await serve(t, answer)).url);
    assertHas(outcome, { state: "failed", fallback: true });
    assert.equal(await outcome.response.text(), "cached");
  }
  assertHas(await client.send((await serve(t, reset)).url, { method: "POST" }), {
    state: "unknown",
    fallback: undefined,
    response: undefined,
  });
  const declined = await new ResilientFetch({ fallback: () => undefined }).fetch(
    (await serve(t, reply(404, "gone"))).url,
  );
  assert.equal(await declined.text(), "gone");
});
