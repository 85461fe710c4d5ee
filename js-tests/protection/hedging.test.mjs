import assert from "node:assert/strict";
import { test } from "node:test";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { chat, chunk } from "../streams/dialects.mjs";
import { assertHas, settles } from "../support/expect.mjs";
import { after, events, hang, ok, quick, reply, serve } from "../support/server.mjs";

const hedge = { afterMs: 100 };
const generate = { method: "POST", body: "{}", effect: "generate" };
const summary = ({ history }) =>
  history.map((it) => `${it.attempt}${it.hedge ? " hedge" : ""} ${it.reason ?? it.result}`);

test("the hedge goes to the next endpoint and wins; the loser is aborted, billed and held against nobody", async (t) => {
  const first = await serve(t, events(chunk({ role: "assistant", refusal: null }), hang));
  const standby = await serve(t, events(chat.join("")));
  const endpoints = [{ baseUrl: first.url }, { baseUrl: standby.url, weight: 0 }];
  const client = new ResilientFetch({ endpoints, hedge, breaker: { failures: 1 } });
  const response = await client.fetch("/chat", generate);
  assert.equal(await response.text(), chat.join(""));
  assertHas(outcomeOf(response), { state: "succeeded", attempts: 2, possiblyBilled: 1, endpoint: 1 });
  assert.deepEqual(summary(outcomeOf(response)), ["1 doubtful", "2 hedge succeeded"]);
  await settles(first.calls[0].closed);
  const stats = client.stats();
  assertHas(stats, { failedAttempts: 0, hedges: 1, hedgesWon: 1 });
  assertHas(stats.endpoints[0], { hedges: 0, firstContentMs: undefined });
  assertHas(stats.endpoints[1], { hedges: 1, hedgesWon: 1 });
  assert.ok(stats.endpoints[1].firstContentMs.median <= stats.endpoints[1].firstContentMs.p95);
  assert.ok(stats.breakers.every(({ state }) => state === "closed"));
});

test("one's failure does not end the other", async (t) => {
  for (const [answers, expected] of [
    [
      [after(600, ok), hang],
      ["2 hedge doubtful", "1 succeeded"],
    ],
    [
      [after(600, ok), reply(400)],
      ["2 hedge invalid_request", "1 succeeded"],
    ],
    [
      [after(600, reply(500)), after(1000, ok)],
      ["1 server_error", "2 hedge succeeded"],
    ],
    [
      [after(600, reply(500)), reply(500), after(300, ok)],
      ["2 hedge server_error", "1 server_error", "3 succeeded"],
    ],
  ]) {
    const client = new ResilientFetch({ ...quick, hedge, owner: null, headers: async () => ({ "x-session": "s" }) });
    const outcome = await client.send((await serve(t, ...answers)).url);
    assert.deepEqual(summary(outcome), expected);
    assert.deepEqual(await outcome.response.json(), { ok: true });
    assert.equal(client.stats().inFlight, 0);
  }
});

test("the deadline and an abort end both", async (t) => {
  for (const [init, state] of [
    [() => ({ deadlineMs: 700 }), "failed"],
    [() => ({ signal: AbortSignal.timeout(700) }), "cancelled"],
  ]) {
    const server = await serve(t, hang);
    const outcome = await new ResilientFetch({ hedge }).send(server.url, { ...generate, ...init() });
    assertHas(outcome, { state, attempts: 2, possiblyBilled: 2 });
    await settles(Promise.all(server.calls.map((call) => call.closed)));
  }
});

test("there is no hedge for a write, or without a slot, an attempt or a regeneration to spare", async (t) => {
  const { url } = await serve(t, after(300, ok));
  const attempts = async ([options, init]) =>
    (await new ResilientFetch({ hedge, ...options }).send(url, init)).attempts;
  const unhedged = [
    [{}, { method: "POST" }],
    [{}, { method: "PUT", effect: "idempotent" }],
    [{ maxConcurrent: 1 }],
    [{ rateLimit: { perSecond: 0.1 } }],
    [{ maxAttempts: 1 }],
    [{ maxRegenerations: 0 }, generate],
    [{ hedge: true }],
  ];
  assert.deepEqual(await Promise.all([[{}], ...unhedged].map(attempts)), [2, ...unhedged.map(() => 1)]);
});

test("a client has ten hedges saved, and none while its server refuses", async (t) => {
  const [slow, client] = [await serve(t, after(500, ok)), new ResilientFetch({ hedge })];
  await Promise.all(Array.from({ length: 30 }, () => client.send(slow.url)));
  assert.equal(client.stats().hedges, 10);

  const refusing = await serve(t, reply(429), after(300, ok));
  const outcome = await new ResilientFetch({ ...quick, hedge: { afterMs: 200 } }).send(refusing.url);
  assert.deepEqual(summary(outcome), ["1 rate_limited", "2 succeeded"]);
});
