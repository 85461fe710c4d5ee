// Where the client's `headers` go, and what goes along with a look-up or a poll.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { assertHas } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve, withLookup } from "../support/server.mjs";
import { bearer, headerIn, login, lookup, post } from "./setup.mjs";

const TOKEN = "Bearer secret";
const SOURCES = {
  "fixed headers": { headers: bearer("secret") },
  "a function with no parameter": { headers: () => bearer("secret"), owner: null },
  "a function that reads only the id": { headers: ({ jobId }) => jobId && bearer("secret"), owner: null },
};

for (const [name, options] of Object.entries(SOURCES)) {
  test(`${name}: only the first call's origin gets them, from a queue too`, async (t) => {
    const [api, other] = [await serve(t, ok), await serve(t, ok)];
    const client = new ResilientFetch(options);
    for (const { url } of [api, other, api]) await client.with({}).send(url);
    const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
    for (const { url } of [other, api]) await queue.send(url, post);
    assert.deepEqual([headerIn(api), headerIn(other)], [Array(3).fill(TOKEN), [undefined, undefined]]);
  });

  test(`${name}: with origins, only those get them`, async (t) => {
    const [a, b] = [await serve(t, ok), await serve(t, ok)];
    const client = new ResilientFetch({ ...options, origins: [new URL("/v1", b.url)] });
    for (const { url } of [a, b]) await client.send(url);
    assert.deepEqual([headerIn(a), headerIn(b)], [[undefined], [TOKEN]]);
  });

  test(`${name}: after a first call to the endpoints, no other origin gets them`, async (t) => {
    const [api, other] = [await serve(t, ok), await serve(t, ok)];
    const client = new ResilientFetch({ ...options, endpoints: [{ baseUrl: api.url }] });
    for (const url of ["/rooms", other.url, api.url]) await client.send(url);
    assert.deepEqual([headerIn(api), headerIn(other)], [[TOKEN, TOKEN], [undefined]]);
  });
}

test("a function that reads its url decides for itself, unless there are origins", async (t) => {
  const [a, b] = [await serve(t, ok), await serve(t, ok)];
  for (const origins of [undefined, [a.url]]) {
    const client = new ResilientFetch({ headers: ({ url }) => bearer(new URL(url).port), owner: null, origins });
    for (const { url } of [a, b]) await client.send(url);
  }
  assert.deepEqual(headerIn(b), [`Bearer ${new URL(b.url).port}`, undefined]);
  assert.equal(headerIn(a).filter(Boolean).length, 2);
});

for (const status of [401, 403]) {
  test(`a ${status} where they were withheld causes no refresh, and says why`, async (t) => {
    const [api, other] = [await serve(t, ok), await serve(t, reply(status, { error: { code: "no_token" } }))];
    const session = login();
    const client = new ResilientFetch(session.options);
    await client.send(api.url);
    const outcome = await client.send(other.url);
    assertHas(outcome, { state: "failed", httpStatus: status, providerCode: "headers_withheld", attempts: 1 });
    assert.deepEqual([outcome.history[0].providerCode, session.refreshes], ["no_token", 0]);
  });
}

test("origins that are not origins are a TypeError", () => {
  for (const origins of [
    "https://a.example",
    ["a.example"],
    ["/api"],
    ["https://*.example"],
    [7],
    ["https://u:p@a.example"],
  ]) {
    assert.throws(() => new ResilientFetch({ origins }), { name: "TypeError", message: /"origins" must be a list/ });
  }
});

const KEPT = { "anthropic-version": "2023-06-01", "x-key": "secret", "accept-language": "th" };
const DROPPED = {
  "content-type": "text/plain",
  "content-digest": "sha-256=:AA==:",
  "idempotency-key": "a",
  "x-http-method-override": "PATCH",
  "if-match": '"1"',
  range: "bytes=0-1",
  prefer: "respond-async",
};
for (const [name, init, answer] of [
  ["look-up", { lookup }, reset],
  ["poll", { poll: true }, reply(202, "", { location: "/jobs/1" })],
]) {
  test(`a ${name} carries the call's headers, but for those about the request itself`, async (t) => {
    const server = await serve(t, withLookup([answer], [reply(200, { status: "succeeded" })]));
    const outcome = await new ResilientFetch(quick).send(server.url, {
      ...post,
      ...init,
      headers: { ...KEPT, ...DROPPED },
    });
    const { headers } = server.calls[1];
    assertHas(outcome, { state: "succeeded" });
    assertHas(headers, KEPT);
    assert.deepEqual(
      Object.keys(DROPPED).filter((header) => header in headers),
      [],
    );
  });
}
