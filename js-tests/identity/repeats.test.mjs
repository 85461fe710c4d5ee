// A call whose id another call has had, where the client cannot be sure that the two are one user's one request.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { after, ok, quick, reply, serve, withLookup, writesTo } from "../support/server.mjs";
import { bearer, headerIn, lookup, post } from "./setup.mjs";

const booking = { ...post, jobId: "a" };
const echo = (name) => after(50, (call, response) => reply(200, call.headers[name] ?? "")(call, response));

for (const [name, init] of Object.entries({ read: {}, generate: { ...post, effect: "generate" } })) {
  test(`two calls of a ${name} share an answer only if their headers are equal, apart from tracing`, async (t) => {
    const server = await serve(t, echo("x-session-id"));
    const client = new ResilientFetch();
    const call = async (session, trace) => {
      const headers = { "x-session-id": session, traceparent: trace, "x-request-id": trace, "x-b3-spanid": trace };
      return (await client.fetch(server.url, { ...init, jobId: "a", headers })).text();
    };
    assert.deepEqual(await Promise.all([call("ann", "1"), call("bob", "2"), call("ann", "3")]), ["ann", "bob", "ann"]);
    assert.equal(server.calls.length, 2);
  });
}

test("a write that cannot share waits, and gets no answer that was meant for the other", async (t) => {
  const server = await serve(t, echo("accept-language"));
  const client = new ResilientFetch();
  const book = (language) => client.send(server.url, { ...booking, headers: { "accept-language": language } });
  const [first, second] = await Promise.all([book("th"), book("vi")]);
  assert.deepEqual([await first.response.text(), second.response, server.calls.length], ["th", undefined, 1]);
});

async function repeatUnderOtherToken(server, init, options) {
  const client = new ResilientFetch({ ...quick, ...options });
  assertHas(await client.send(server.url, { ...booking, headers: bearer("ann") }), { state: "succeeded" });
  const outcome = await client.send(server.url, { ...booking, headers: bearer("bob"), ...init });
  assertHas(await client.send(server.url, { ...booking, headers: bearer("ann") }), { state: "succeeded", attempts: 0 });
  return outcome;
}

test("with no owner, a succeeded id under other credentials is unknown, with nothing sent", async (t) => {
  for (const body of [post.body, "room=7"]) {
    const server = await serve(t, ok);
    assertHas(await repeatUnderOtherToken(server, { body }), { state: "unknown", providerCode: "owner_needed" });
    assert.equal(server.calls.length, 1);
  }
});

test("owner: null counts as an owner", async (t) => {
  const server = await serve(t, ok);
  assertHas(await repeatUnderOtherToken(server, {}, { owner: null }), { state: "succeeded", attempts: 0 });
});

test("it is looked up with the new token, and absent is trusted at once", async (t) => {
  for (const [found, sends] of [
    [ok, 1],
    [reply(404), 2],
  ]) {
    const server = await serve(t, withLookup([ok], [found]));
    assertHas(await repeatUnderOtherToken(server, { lookup }), { state: "succeeded", providerCode: undefined });
    assert.deepEqual([headerIn(server)[1], writesTo(server).length], ["Bearer bob", sends]);
  }
});

test("it is sent again if it is idempotent", async (t) => {
  const server = await serve(t, ok);
  assertHas(await repeatUnderOtherToken(server, { effect: "idempotent" }), { state: "succeeded", attempts: 1 });
});

test("a body that was not compared in full is never succeeded unsent", async (t) => {
  const file = (last) => new Blob([new Uint8Array(100), last]);
  for (const bodyOf of [file, (last) => file(last).stream()]) {
    for (const init of [{}, { lookup }]) {
      const server = await serve(t, after(30, ok));
      const client = new ResilientFetch({ ...quick, maxReplayBytes: 50 });
      const upload = (last) => client.send(server.url, { ...booking, ...init, body: bodyOf(last) });
      const states = [...(await Promise.all([upload("a"), upload("b")])), await upload("c")].map(({ state }) => state);
      assert.deepEqual([states, writesTo(server).length], [["succeeded", "unknown", "unknown"], 1]);
    }
  }
});

test("but a Blob is equal to itself", async (t) => {
  const [server, body] = [await serve(t, ok), new Blob([new Uint8Array(100)])];
  const client = new ResilientFetch({ maxReplayBytes: 50 });
  for (const attempts of [1, 0])
    assertHas(await client.send(server.url, { ...booking, body }), { state: "succeeded", attempts });
});

test("a write that takes a parent's key without its credentials needs a scope", async (t) => {
  const server = await serve(t, ok);
  const client = new ResilientFetch();
  for (const who of [bearer("ann"), { cookie: "sid=ann" }]) {
    const parent = new Request(server.url, { headers: { ...who, "idempotency-key": "k" } });
    const send = (init) => client.send(server.url, { ...post, parent, headers: bearer("ours"), ...init });
    await assert.rejects(send(), { name: "TypeError", message: /"scope"/ });
    for (const init of [{ scope: null }, { headers: who }, { effect: "generate" }]) await send(init);
  }
  assert.deepEqual(headerIn(server, "idempotency-key"), ["k", "k", undefined, "k", "k", undefined]);
});
