// A lane is a hash that Workers of different versions must agree on, or one's pause would not hold the other.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { fleet, FleetCoordinator } from "resilient-fetch/workers";
import { assertHas } from "../support/expect.mjs";
import { namespaceOf, objectState } from "./objects.mjs";
import { assertPinned, fakeFetch, fixture, NOW, stopClocks } from "./pinned.mjs";

const url = "https://api.test/book";
const endpoints = [
  { baseUrl: "https://first.test/v1", weight: 0 },
  { baseUrl: "https://second.test/v1", keys: ["sk-one", "sk-two"] },
];

const CREDENTIALS = [
  "authorization",
  "proxy-authorization",
  "cookie",
  "x-api-key",
  "api-key",
  "x-goog-api-key",
  "cf-aig-authorization",
  "x-auth-token",
  "x-access-token",
];

// The URL, the call's options and the client's.
const CALLS = {
  plain: [url],
  post: [url, { method: "POST", body: "room 1" }],
  "another path": [`${url}/1`],
  "another origin": ["http://api.test:8080/book"],
  "non-ASCII URL": ["https://bücher.test/phòng"],
  query: [`${url}?page=2`],
  "?key": [`${url}?key=AIza-one`],
  "?key, non-ASCII": [`${url}?key=Hà`],
  "?api_key": [`${url}?api_key=one`],
  "another header": [url, { headers: { accept: "text/plain" } }],
  ...Object.fromEntries(CREDENTIALS.map((name) => [name, [url, { headers: { [name]: `${name} one` } }]])),
  "authorization, non-ASCII": [url, { headers: { authorization: "Bearer Hà" } }],
  scope: [url, { scope: "ann" }],
  "scope, non-ASCII": [url, { scope: "Hà 🛏" }],
  "all together": [`${url}?key=one`, { scope: "ann", headers: { "x-api-key": "two", authorization: "Bearer three" } }],
  endpoint: ["/book", {}, { endpoints: [{ baseUrl: "https://first.test/v1" }] }],
  "pooled key": ["/book", {}, { endpoints }],
};

test("lanes", async () => {
  const lanes = {};
  for (const [name, [to, init, options]] of Object.entries(CALLS)) {
    const coordinator = namespaceOf(FleetCoordinator);
    await new ResilientFetch({ fetch: fakeFetch(), fleet: fleet(coordinator), ...options }).send(to, init);
    const [, { origin, lane }] = coordinator.messages[0].asked;
    lanes[name] = `${origin} ${lane}`;
  }
  assertPinned("fleet-lanes", lanes);
});

const LIMITS = {
  name: "khách sạn",
  rateLimit: { perSecond: 1000, burst: 10 },
  breaker: { failures: 1, openMs: 90_000 },
};
const ANSWERS = {
  "api.test": () => new Response("", { status: 429, headers: { "retry-after": "600" } }),
  "down.test": () => new Response("", { status: 500 }),
  "fine.test": () => new Response(""),
};
const member = (coordinator) =>
  new ResilientFetch({
    fetch: fakeFetch((request) => ANSWERS[new URL(request.url).host]()),
    fleet: fleet(coordinator, LIMITS),
    maxAttempts: 1,
  });

test("questions, grants and saved pauses", async (t) => {
  const advance = stopClocks(t);
  const coordinator = namespaceOf(FleetCoordinator);
  const client = member(coordinator);
  for (const to of [url, "https://down.test/", "https://fine.test/"]) {
    await client.send(to);
    advance(100);
  }
  await client.send("https://fine.test/", { deadlineMs: Infinity });
  advance(2000);
  for (const to of [url, "https://down.test/"]) await member(coordinator).send(to);
  const saved = Object.entries(coordinator.states).map(([name, { values }]) => [name, Object.fromEntries(values)]);

  // The words are those of 0.1.0. But a 500 counts as a refusal, and one refusal's wait holds others for 2 s at most.
  const expected = fixture("fleet-messages");
  expected.messages[2].asked[1].reports[0].refused = true;
  expected.messages[4].answered = { waitMs: 0, ticket: 0 };
  expected.messages[5].answered.waitMs -= 2000;
  expected.saved[LIMITS.name]["pauses-v1"].shift();
  const actual = { messages: coordinator.messages, saved: Object.fromEntries(saved) };
  assert.deepEqual(JSON.parse(JSON.stringify(actual)), expected);
});

test("those pauses hold a new coordinator's calls", async (t) => {
  stopClocks(t)(1000);
  const saved = new Map(Object.entries(fixture("fleet-messages").saved[LIMITS.name]));
  const client = member(namespaceOf(FleetCoordinator, () => objectState(saved)));
  assertHas(await client.send(url), { state: "failed", reason: "rate_limited", attempts: 0, retryAt: NOW + 600_000 });
  assertHas(await client.send("https://down.test/"), { state: "failed", reason: "circuit_open", attempts: 0 });
  assert.equal((await client.send("https://fine.test/")).state, "succeeded");
});
