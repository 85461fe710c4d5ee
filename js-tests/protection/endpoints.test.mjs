import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { ResilientFetch } from "resilient-fetch";
import { assertHas, rejection } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve } from "../support/server.mjs";

const keysSeen = (server) => server.calls.map((call) => call.headers.authorization?.replace("Bearer ", ""));
const withStandby = (primary, standby, first = {}) =>
  new ResilientFetch({
    ...quick,
    endpoints: [
      { baseUrl: `${primary.url}/v1/`, ...first },
      { baseUrl: standby.url, weight: 0 },
    ],
  });

test("a canary takes its share by job id, and keeps its jobs as the share grows", async () => {
  const endpoints = [{ baseUrl: "http://127.0.0.1:1" }, { baseUrl: "http://127.0.0.1:2" }];
  const client = new ResilientFetch({ endpoints, fetch: async () => new Response() });
  let [earlier, total] = [[], 0];
  for (const share of [10, 30, 50, 100]) {
    client.setWeights([100 - share, share]);
    const outcomes = await Promise.all(
      Array.from({ length: 1000 }, (_, index) => client.send("/chat", { jobId: `job-${index}` })),
    );
    const moved = outcomes.filter((outcome) => outcome.history[0].endpoint === 1).map((outcome) => outcome.jobId);
    assert.ok(Math.abs(moved.length - share * 10) < 45, `${moved.length}`);
    assert.ok(earlier.every((jobId) => moved.includes(jobId)));
    [earlier, total] = [moved, total + moved.length];
  }
  assert.equal(client.stats().endpoints[1].outcomes.succeeded, total);
  for (const weights of [[1], [0, 0], [1, -1], "1,2"]) assert.throws(() => client.setWeights(weights), /weights/);
});

test("a retry moves to the standby, which gets none of the first endpoint's credentials", async (t) => {
  for (const failure of [reply(503), reply(429, "", { "retry-after": "600" }), reply(402)]) {
    const [primary, standby] = [await serve(t, failure), await serve(t, ok)];
    const client = withStandby(primary, standby, { headers: { "x-token": "one" } });
    assertHas(await client.send("chat?a=1", { headers: { authorization: "mine", accept: "text/x" } }), {
      state: "succeeded",
      attempts: 2,
    });
    assertHas(primary.calls[0].headers, { authorization: "mine", "x-token": "one" });
    assertHas(standby.calls[0].headers, { authorization: undefined, "x-token": undefined, accept: "text/x" });
    assert.deepEqual([primary.calls[0].url, standby.calls[0].url], ["/v1/chat?a=1", "/chat?a=1"]);
  }
});

test("a doubtful write keeps its endpoint and key, in later calls and look-ups too", async (t) => {
  const [primary, standby] = [await serve(t, reset, reply(429), reply(429), reply(429), ok), await serve(t, ok)];
  const client = withStandby(primary, standby, { keys: ["a", "b"] });
  const init = { method: "PUT", jobId: "job" };
  assertHas(await client.send("/bookings", init), { state: "unknown", attempts: 4 });
  client.setWeights([0, 1]);
  assertHas(await client.send("/bookings", { ...init, lookup: "/by-ref/{jobId}" }), {
    state: "succeeded",
    attempts: 0,
  });
  assert.deepEqual(
    [keysSeen(primary).join(""), primary.calls[4].url, standby.calls.length],
    ["aaaaa", "/v1/by-ref/job", 0],
  );
});

test("no input or redirect leaves a baseUrl with its credentials", async (t) => {
  const other = await serve(t, ok);
  const server = await serve(t, reply(302, "", { location: other.url }));
  const client = new ResilientFetch({
    endpoints: [{ baseUrl: `${server.url}/v1`, headers: { "x-api-key": "secret" } }],
  });
  for (const input of ["../admin", "/%2e%2e/admin", "a/../../v1x", "..\\admin", "..%2fadmin"]) {
    assert.match((await rejection(client.send(input))).message, /baseUrl/, input);
  }
  for (const input of [other.url.replace("http:", ""), `\\\\${other.url.slice(7)}`, `@${other.url.slice(7)}`])
    await client.send(input);
  assert.deepEqual([server.calls.length, other.calls.length], [3, 0]);
  await client.send(other.url);
  assert.equal(other.calls[0].headers["x-api-key"], undefined);
});

test("a pool rests a limited key and sets a spent or revoked one aside, by index", async (t) => {
  const answers = {
    "secret-0": reply(429, { error: { code: "insufficient_quota" } }),
    "secret-1": reply(401),
    "secret-2": reply(429, "", { "retry-after": "600" }),
  };
  const server = await serve(t, (call, response) =>
    (answers[call.headers.authorization.slice(7)] ?? ok)(call, response),
  );
  const client = new ResilientFetch({
    endpoints: [{ baseUrl: server.url, keys: [...Object.keys(answers), "secret-3\n"] }],
  });
  const outcome = await client.send("/a", { method: "POST" });
  assert.deepEqual(
    outcome.history.map((record) => [record.keyIndex, record.keySetAside]),
    [
      [0, true],
      [1, true],
      [2, undefined],
      [3, undefined],
    ],
  );
  assertHas(await client.send("/another-path"), { state: "succeeded", attempts: 1 });
  assert.deepEqual(
    client.stats().endpoints[0].keys.map((key) => key.reason ?? key.state),
    ["quota_exhausted", "auth", "resting", "ready"],
  );
  assert.doesNotMatch(inspect([outcome, client, client.stats()], { depth: 9 }), /secret/);

  client.setKeys(0, ["secret-0"]);
  assertHas(await client.send("/a"), { reason: "quota_exhausted", attempts: 1, stoppedBy: "not_retryable" });
  assertHas(await client.send("/a"), { reason: "quota_exhausted", attempts: 0 });
  client.setKeys(0, ["fresh"]);
  assertHas(await client.send("/a"), { state: "succeeded" });
  assert.equal(keysSeen(server).at(-1), "fresh");
  assert.throws(() => client.setKeys(1, ["a"]), TypeError);
});
