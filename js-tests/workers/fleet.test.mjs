import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ResilientFetch } from "resilient-fetch";
import { fleet } from "resilient-fetch/workers";
import { assertHas } from "../support/expect.mjs";
import { ok, reply, serve } from "../support/server.mjs";
import { startWorkerd } from "../support/workerd.mjs";
import { edgeWorker, persisted, sqlite } from "./harness.mjs";

const NAMES = ["A", "B", "C"];

/** Three Workers, each its own isolate with its own client, behind a fourth that routes to them. */
async function startFleet(t, limits, options = {}, shared = {}) {
  const member = await edgeWorker(
    `let trips = 0;
    const ask = fleet(env.FLEET, ${JSON.stringify(limits)});
    const client = new ResilientFetch({ ...${JSON.stringify(options)}, fleet: (question) => (trips++, ask(question)) });
    export default { async fetch(request) {
      const { to, count, init } = await request.json();
      const calls = Array.from({ length: count }, (_, index) => sleep(index * 15).then(() => client.send(to, init)));
      const outcomes = await Promise.all(calls);
      return Response.json({ outcomes, trips });
    } };`,
    { durableObjects: { FLEET: sqlite("FleetCoordinator", "router") } },
  );
  const router = await edgeWorker(
    `export default { fetch: (request) => env[new URL(request.url).pathname.slice(1)].fetch(request) };`,
    {
      name: "router",
      durableObjects: { FLEET: sqlite("FleetCoordinator") },
      serviceBindings: Object.fromEntries(NAMES.map((name) => [name, name])),
    },
  );
  const { url, miniflare } = await startWorkerd(t, [router, ...NAMES.map((name) => ({ ...member, name }))], shared);
  const many = async (name, to, count, init) =>
    (await fetch(`${url}/${name}`, { method: "POST", body: JSON.stringify({ to, count, init }) })).json();
  return { miniflare, many, one: async (name, to, init) => (await many(name, to, 1, init)).outcomes[0] };
}

test("three Workers that share 50 calls a second stay within 10% of it, at one round trip a call", async (t) => {
  const origin = await serve(t, ok);
  const { many } = await startFleet(t, { rateLimit: { perSecond: 50 } });
  for (const name of NAMES) await many(name, origin.url, 1);
  const startedAt = performance.now();
  // Together they ask for 200 a second, so a backlog builds and a busy machine cannot starve the origin.
  for (const { outcomes, trips } of await Promise.all(NAMES.map((name) => many(name, origin.url, 100)))) {
    assert.deepEqual([outcomes.filter(({ state }) => state === "succeeded").length, trips], [100, 101]);
  }

  const times = origin.calls.slice(3).map((call) => call.at);
  const rate = (times.length - 1) / ((times.at(-1) - times[0]) / 1000);
  assert.ok(rate >= 45 && rate <= 55, `${rate} calls a second`);
  // An average hides a burst. A stall bunches arrivals too, but only by delaying them, so count those that came early.
  const lead = Math.max(...times.map((at, earlier) => earlier - ((at - startedAt) / 1000) * 50));
  assert.ok(lead <= 1, `${lead} calls ahead of the rate`);
});

test("one Worker's news that nothing is left is tried once, and then holds back the others, also after a restart", async (t) => {
  const nothingLeft = { "x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "10m" };
  const origin = await serve(t, reply(200, "", nothingLeft), ok, reply(429, "", nothingLeft), ok);
  const data = persisted();
  const first = await startFleet(undefined, {}, {}, data);
  for (const [name, state] of Object.entries({ A: "succeeded", B: "failed" })) {
    assertHas(await first.one(name, origin.url), { state, attempts: 1 });
    // The news travels with its next question.
    await first.one(name, `${origin.url}/other`);
  }
  const held = await first.one("C", origin.url);
  await first.miniflare.dispose();
  const stillHeld = await (await startFleet(t, {}, {}, data)).one("C", origin.url);
  for (const outcome of [held, stillHeld]) {
    assertHas(outcome, { state: "failed", reason: "rate_limited", attempts: 0 });
    assert.ok(outcome.retryAt > Date.now() + 500_000);
  }
  assert.equal(origin.calls.length, 4);
});

const prompt = (model, cost) => ({ method: "POST", effect: "generate", body: JSON.stringify({ model }), cost });

test("the tokens that one Worker is told of pace another's calls to that model", async (t) => {
  const fewLeft = {
    "x-ratelimit-limit-tokens": "60000",
    "x-ratelimit-remaining-tokens": "3000",
    "x-ratelimit-reset-tokens": "57s",
  };
  const origin = await serve(t, reply(200, {}, fewLeft), ok);
  const { one } = await startFleet(t, {});
  for (const name of NAMES) await one(name, (await serve(t, ok)).url);
  await one("A", origin.url, prompt("large", 10));
  await one("A", origin.url, prompt("small", 50_000));
  assertHas(await one("B", origin.url, prompt("large", 2000)), { state: "succeeded", attempts: 1 });
  // Its tokens come back in 2 s, counted from when the first call was given its time.
  assert.ok(origin.calls[2].at - origin.calls[0].at > 1500);
});

test("Workers share a declared limit on tokens", async (t) => {
  const origin = await serve(t, ok);
  const { one } = await startFleet(t, { rateLimit: { tokensPerMinute: 1000 } }, { deadlineMs: 10_000 });
  assertHas(await one("A", origin.url, prompt("large", 1001)), { state: "failed", reason: "too_large", attempts: 0 });
  assertHas(await one("A", origin.url, prompt("large", 900)), { state: "succeeded" });
  assertHas(await one("B", origin.url, prompt("small", 900)), { state: "failed", reason: "rate_limited", attempts: 0 });
  assertHas(await one("C", origin.url, prompt("small", 50)), { state: "succeeded" });
});

test("failures in one Worker open the breaker for all, and a probe closes it", async (t) => {
  const origin = await serve(t, reply(500), reply(500), ok);
  const { one } = await startFleet(t, { breaker: { failures: 2, successes: 1, openMs: 2000 } }, { maxAttempts: 1 });
  for (let call = 0; call < 3; call++) await one("A", origin.url);
  const refused = await one("B", origin.url);
  assertHas(refused, { state: "failed", reason: "circuit_open", stoppedBy: "circuit_open", attempts: 0 });
  await sleep(refused.retryAt - Date.now() + 20);
  const states = [];
  for (const name of ["B", "C", "B", "C"]) states.push((await one(name, origin.url)).state);
  assert.deepEqual(states, ["succeeded", "failed", "succeeded", "succeeded"]);
});

test("an open breaker sends a call to the standby", async (t) => {
  const [main, standby] = [await serve(t, reply(500)), await serve(t, ok)];
  const endpoints = [{ baseUrl: main.url }, { baseUrl: standby.url, weight: 0 }];
  const { one } = await startFleet(t, { breaker: { failures: 1 } }, { endpoints, maxAttempts: 1 });
  const states = [];
  for (const name of ["A", "A", "B"]) states.push((await one(name, "/rooms")).state);
  assert.deepEqual([states, main.calls.length], [["failed", "succeeded", "succeeded"], 1]);
});

test("with a coordinator that fails or hangs, calls go on under local limits and the record says so", async (t) => {
  const faults = [
    () => Promise.reject(new Error("down")),
    async () => new Response("", { status: 500 }),
    () => new Promise(() => {}),
  ];
  for (const fault of faults) {
    const origin = await serve(t, ok);
    const coordinator = { idFromName: (name) => name, get: () => ({ fetch: fault }) };
    const client = new ResilientFetch({ fleet: fleet(coordinator), rateLimit: { perSecond: 0.01 }, deadlineMs: 1500 });
    const { state, history } = await client.send(origin.url);
    assert.deepEqual([state, history[0].fleetUnreachable], ["succeeded", true]);
    assertHas(await client.send(origin.url), { state: "failed", attempts: 0 });
  }
});

test("a wrong option is a TypeError that names it", () => {
  const coordinator = { idFromName: assert.fail, get: assert.fail };
  assert.throws(() => fleet(coordinator, { rateLimit: { perSecond: 0 } }), { name: "TypeError", message: /perSecond/ });
  assert.throws(() => fleet(coordinator, { perSecond: 5 }), { name: "TypeError", message: /"perSecond" is unknown/ });
  assert.throws(() => fleet(undefined), { name: "TypeError", message: /Durable Object binding/ });
});
