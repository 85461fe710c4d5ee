// Features that meet in one job.

import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { bearer, login, lookup, only, post } from "../identity/setup.mjs";
import { assertHas, rejection, until } from "../support/expect.mjs";
import {
  after,
  end,
  events,
  hang,
  ok,
  partly,
  quick,
  reply,
  reset,
  serve,
  withLookup,
  writesTo,
} from "../support/server.mjs";

const clientOf = ([first, ...standbys], options) =>
  new ResilientFetch({
    ...quick,
    endpoints: [{ baseUrl: first.url }, ...standbys.map(({ url }) => ({ baseUrl: url, weight: 0 }))],
    ...options,
  });

const resumed = { ...post, jobId: "a", resume: true, lookup, settleMs: 0, deadlineMs: 600 };
for (const [name, answers, state, writes] of [
  ["the standby has it", [reply(404), ok], "succeeded", 0],
  ["the first is down, and the standby has it", [reply(500), ok], "succeeded", 0],
  ["the first refused it, and the standby has it", [reply(200, "", { "x-job-state": "failed" }), ok], "succeeded", 0],
  ["neither has it", [reply(404), reply(404)], "succeeded", 1],
  ["the standby cannot say", [reply(404), reply(500)], "unknown", 0],
  ["the standby refuses the look-up", [reply(404), reply(401)], "unknown", 0],
]) {
  test(`a resumed write is absent only if every endpoint says so: ${name}`, async (t) => {
    const servers = await Promise.all(answers.map((answer) => serve(t, withLookup([ok], [answer]))));
    assertHas(await clientOf(servers).send("/book", { ...resumed, deadlineMs: state === "unknown" ? 600 : 20_000 }), {
      state,
    });
    assert.equal(servers.flatMap(writesTo).length, writes);
  });
}

for (const [name, answer, options, state] of [
  ["a 401", reply(401), {}, "succeeded"],
  ["a 403", reply(403), {}, "succeeded"],
  ["a model that it lacks", reply(404, { error: { code: "model_not_found" } }), {}, "succeeded"],
  ["a deployment that it lacks", reply(404, { error: { code: "DeploymentNotFound" } }), {}, "succeeded"],
  ["a 400", reply(400), {}, "failed"],
  ["a plain 404", reply(404), {}, "failed"],
  ["a 403 to the client's headers", reply(403), { headers: bearer("ann") }, "failed"],
  ["a 401 that a refresh does not mend", reply(401), login().options, "failed"],
]) {
  test(`after ${name} at the first endpoint, the job has ${state}`, async (t) => {
    const servers = [await serve(t, answer), await serve(t, ok)];
    assertHas(await clientOf(servers, options).send("/chat", post), { state });
    assert.equal(servers[1].calls.length, state === "succeeded" ? 1 : 0);
  });
}

const withStatus = (status) => Object.assign(new Error("no token"), { status });
const OUTAGES = [
  [new TypeError("fetch failed"), "network"],
  [new Error("wrapped", { cause: new TypeError() }), "network"],
  [new DOMException("late", "TimeoutError"), "timeout"],
  [withStatus(503), "overloaded"],
  [withStatus(500), "server_error"],
  [{ response: { status: 429 } }, "rate_limited"],
];
function failingLogin(error, times) {
  return login({
    renewal() {
      if (times-- > 0) throw error;
    },
  });
}

for (const [error, reason] of OUTAGES) {
  test(`a refresh that fails for ${reason} is tried again, once for all calls`, async (t) => {
    const server = await serve(t, only("ann-2", ok));
    const session = failingLogin(error, 2);
    const client = new ResilientFetch({ backoff: { baseMs: 20 }, ...session.options });
    const outcomes = await Promise.all(Array.from({ length: 10 }, () => client.send(server.url, post)));
    assert.deepEqual([[...new Set(outcomes.map(({ state }) => state))], session.refreshes], [["succeeded"], 3]);
    const never = new ResilientFetch({ ...quick, ...failingLogin(error, Infinity).options });
    assertHas(await never.send(server.url, post), { state: "failed", reason, next: "try_later" });
  });
}

test("only a refusal is sign_in", async (t) => {
  const server = await serve(t, reply(401));
  for (const error of [withStatus(400), new Error("invalid_grant")]) {
    const session = failingLogin(error, 1);
    assertHas(await new ResilientFetch(session.options).send(server.url, post), { reason: "auth", next: "sign_in" });
    assert.equal(session.refreshes, 1);
  }
});

test("a queue does not pause for a refresh that the network failed", async (t) => {
  const server = await serve(t, only("ann-2", ok));
  const client = new ResilientFetch({ ...quick, ...failingLogin(new TypeError(), 6).options });
  const queue = new RecoveryQueue({ client, store: memoryStore(), backoff: quick.backoff });
  queue.start();
  t.after(() => queue.stop());
  const { jobId } = await queue.send(server.url, post);
  await until(() => client.job(jobId).getSnapshot().state === "succeeded");
});

test("an SDK's own repeat after a 401 is sent, for calls at once too", async (t) => {
  const server = await serve(t, only("2", reply(200, { content: [] })));
  let tokens = 0;
  const credentials = async () => ({ token: `${Math.min(++tokens, 2)}`, expiresAt: null });
  const sdk = new Anthropic({ apiKey: null, credentials, baseURL: server.url, fetch: new ResilientFetch().sdkFetch });
  const ask = () => sdk.messages.create({ model: "m", max_tokens: 1, messages: [] });
  await Promise.all([ask(), ask(), sdk.post("/v1/things", { body: { name: "a" } }), sdk.models.retrieve("m")]);
  assert.equal(server.calls.filter(({ headers }) => headers.authorization === "Bearer 2").length, 4);
});

test("but not its repeat of a write that got no answer, whatever the token", async (t) => {
  const server = await serve(t, reply(401), reset);
  const { sdkFetch } = new ResilientFetch();
  const call = (count, token) =>
    sdkFetch(server.url, { ...post, headers: { "x-stainless-retry-count": count, ...bearer(token) } });
  await call("0", "old");
  await call("0", "new");
  assertHas(outcomeOf(await call("1", "new")), { state: "unknown", attempts: 0 });
  assert.equal(server.calls.length, 2);
});

const usedUp = reply(200, "", { "ratelimit-remaining": "0", "ratelimit-reset": "3000" });

test("a used-up allowance holds no other method, nor a user whom only the server can tell apart", async (t) => {
  const server = await serve(t, usedUp);
  const client = new ResilientFetch();
  for (const init of [post, {}, post, post]) assertHas(await client.send(server.url, init), { state: "succeeded" });
});

test("once one call has been refused, the rest fail unsent", async (t) => {
  const server = await serve(t, usedUp, reply(429, "", { "retry-after": "3000" }));
  const client = new ResilientFetch();
  await client.send(server.url, post);
  const outcomes = await Promise.all([1, 2, 3].map(() => client.send(server.url, post)));
  for (const outcome of outcomes) assertHas(outcome, { state: "failed", reason: "rate_limited" });
  assert.equal(server.calls.length, 2);
});

for (const [name, init, answer, expected] of [
  ["a write in flight gets its answer", post, ok, { state: "succeeded" }],
  ["a write that is then refused is not retried", post, reply(429), { state: "cancelled", attempts: 1 }],
  ["a write that is then lost is not looked up", { ...post, lookup }, reset, { state: "unknown" }],
  ["a write's events are not read", post, events("data: 1\n\n", hang), { state: "succeeded", reason: "incomplete" }],
  ["a read ends at once", {}, hang, { state: "cancelled" }],
]) {
  test(`when a parent aborts, ${name}`, async (t) => {
    const controller = new AbortController();
    const server = await serve(t, (call, response) => (controller.abort(), after(100, answer)(call, response)));
    const parent = { headers: new Headers(), signal: controller.signal };
    assertHas(await new ResilientFetch(quick).send(server.url, { ...init, parent }), expected);
    assert.equal(server.calls.length, 1);
    assertHas(await new ResilientFetch().send(server.url, { ...init, parent }), { state: "cancelled", attempts: 0 });
  });
}

test("a ledger's replay that lacks the first answer's body is not read as an empty one", async (t) => {
  const bodiless = reply(204, "", { "x-job-state": "succeeded", "x-job-reason": "incomplete" });
  const server = await serve(t, reset, bodiless);
  const client = new ResilientFetch(quick);
  for (const read of ["text", "json", "arrayBuffer"]) {
    const response = await client.fetch(server.url, { ...post, effect: "idempotent" });
    assert.equal(response.status, 204);
    assertHas(outcomeOf(await rejection(response[read]())), { state: "succeeded", reason: "incomplete" });
  }
});

const uncommitted = (type, start, next) =>
  partly(200, start, next, { "content-type": type, "x-job-commit": "pending" });
for (const [type, start] of [
  ["text/plain", "debited"],
  ["text/event-stream", "data: debited\n\ndata: [DONE]\n\n"],
]) {
  for (const [next, state] of [
    [end, "succeeded"],
    [reset, "unknown"],
  ]) {
    test(`an answer of ${type} that began before its commit ends ${state}`, async (t) => {
      const server = await serve(t, uncommitted(type, start, next));
      const client = new ResilientFetch(quick);
      assertHas(await client.send(server.url, post), { state });
      const response = await client.fetch(server.url, { ...post, jobId: "a" });
      assertHas(outcomeOf(response), { state: "pending" });
      await response.text().catch(() => {});
      assertHas(outcomeOf(response), { state });
      assertHas(await client.send(server.url, { ...post, jobId: "a" }), { state, attempts: 0 });
    });
  }
}
