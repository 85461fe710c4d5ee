// The client's `headers` and `owner`: when they are asked, and what a faulty one does.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas, settles, until } from "../support/expect.mjs";
import { events, ok, quick, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";
import { bearer, fail, headerIn, login, lookup, never, post } from "./setup.mjs";

test("fixed headers go with every kind of call, in each form, and a call's own go over them", async (t) => {
  for (const headers of [bearer("a"), new Headers(bearer("a")), Object.entries(bearer("a"))]) {
    const server = await serve(t, events("data: [DONE]\n\n"), ok);
    const client = new ResilientFetch({ headers });
    await Array.fromAsync(client.stream(server.url));
    await client.send(server.url, post);
    await client.fetch(new Request(server.url, post));
    await client.sdkFetch(server.url);
    await client.check("a", { lookup: server.url + lookup });
    await client.send(server.url, { headers: bearer("own") });
    assert.deepEqual(headerIn(server), [...Array(5).fill("Bearer a"), "Bearer own"]);
  }
});

test("a function is asked once for each send and look-up, with the job's id and that request's URL", async (t) => {
  const server = await serve(t, withLookup([reply(429), reset], [reply(503), ok]));
  const asked = [];
  const client = new ResilientFetch({ ...quick, owner: null, headers: async (request) => bearer(asked.push(request)) });
  assertHas(await client.send(`${server.url}/book?a=1`, { ...post, jobId: "a", lookup }), { state: "succeeded" });
  const paths = ["/book?a=1", "/book?a=1", "/by-ref/a", "/by-ref/a"];
  assert.deepEqual(
    asked,
    paths.map((path) => ({ jobId: "a", url: server.url + path })),
  );
  assert.deepEqual(headerIn(server), ["Bearer 1", "Bearer 2", "Bearer 3", "Bearer 4"]);
});

test("a wrong option is a TypeError that names it and quotes no value", () => {
  for (const [name, options] of [
    ["owner", { headers: () => ({}) }],
    ["owner", { owner: "ann" }],
    ["headers", { headers: "Bearer s3cret" }],
    ["authorization", { headers: bearer("s3cret\nx") }],
    ["authorization", { headers: { "authorization: Bearer s3cret": "" } }],
    ["refresh", { refresh: true }],
    ["credentialNames", { credentialNames: "x-badge" }],
    ["credentialNames", { credentialNames: [""] }],
  ]) {
    const isNamed = (error) => error instanceof TypeError && error.message.includes(`"${name}"`);
    assert.throws(
      () => new ResilientFetch(options),
      (error) => isNamed(error) && !error.stack.includes("s3cret"),
      name,
    );
  }
});

test("an option of the login is a TypeError in a call", async (t) => {
  const server = await serve(t, ok);
  for (const init of [{ owner: () => "ann" }, { refresh: fail }, { credentialNames: ["a"] }, { headers: () => ({}) }]) {
    const message = new RegExp(`"${Object.keys(init)}"`);
    await assert.rejects(new ResilientFetch().send(server.url, init), { name: "TypeError", message });
  }
  assert.equal(server.calls.length, 0);
});

const FAULTS = [
  ["headers", "throws", fail, "auth"],
  ["headers", "rejects", async () => fail(), "auth"],
  ["headers", "hangs", never, "timeout"],
  ["headers", "gives a value with a line break", () => bearer("a\r\nx: b"), "auth"],
  ["headers", "gives a value outside Latin-1", () => bearer("โทเค็น"), "auth"],
  ["headers", "gives an invalid name", () => ({ "x token": "a" }), "auth"],
  ["headers", "gives a string", () => "Bearer a", "auth"],
  ["owner", "throws", fail, "auth"],
  ["owner", "hangs", never, "timeout"],
  ["owner", "gives an object", () => ({ id: 1 }), "auth"],
];

for (const [option, fault, faulty, reason] of FAULTS) {
  const clientThatFails = (isBroken) => {
    const { options } = login();
    const chosen = (request) => (isBroken() ? faulty : options[option])(request);
    return new ResilientFetch({ ...quick, ...options, deadlineMs: 500, [option]: chosen });
  };

  test(`if ${option} ${fault}, a write is unsent and failed, and its id is free`, async (t) => {
    const server = await serve(t, ok);
    let isBroken = true;
    const send = clientThatFails(() => isBroken).with({ jobId: "a" }).send;
    assertHas(await settles(send(server.url, post)), { state: "failed", reason });
    assert.equal(server.calls.length, 0);
    isBroken = false;
    assertHas(await send(server.url, post), { state: "succeeded", attempts: 1 });
  });

  test(`if ${option} ${fault} after a lost write, the write stays unknown, for later calls too`, async (t) => {
    const server = await serve(t, reset);
    const { send } = clientThatFails(() => server.calls.length > 0);
    for (const init of [{ lookup }, {}, { effect: "idempotent" }]) {
      assertHas(await settles(send(server.url, { ...post, jobId: "a", ...init })), { state: "unknown" });
    }
    assert.equal(server.calls.length, 1);
  });
}

test("headers that throw once cost one unsent attempt", async (t) => {
  const server = await serve(t, ok);
  let asked = 0;
  const client = new ResilientFetch({ ...quick, owner: null, headers: () => (asked++ ? bearer("a") : fail()) });
  const { state, history } = await client.send(server.url, post);
  assert.deepEqual([state, ...history.map(({ result }) => result)], ["succeeded", "unsent", "succeeded"]);
  assert.equal(server.calls.length, 1);
});

test("an abort while headers are awaited cancels the write, and their late answer sends nothing", async (t) => {
  const [server, token, controller] = [await serve(t, ok), Promise.withResolvers(), new AbortController()];
  let asked = 0;
  const client = new ResilientFetch({ owner: null, maxConcurrent: 1, headers: () => (asked++, token.promise) });
  const sent = client.send(`${server.url}/aborted`, { ...post, signal: controller.signal });
  await until(() => asked);
  controller.abort();
  assertHas(await sent, { state: "cancelled" });
  token.resolve(bearer("a"));
  await client.send(`${server.url}/next`);
  assert.deepEqual(
    server.calls.map(({ url }) => url),
    ["/next"],
  );
});

for (const next of ["bob", undefined]) {
  for (const [moment, answer, state] of [
    ["a retry", reply(429), "failed"],
    ["a look-up", reset, "unknown"],
    ["a refresh", reply(401), "failed"],
  ]) {
    test(`a change of owner to ${next} before ${moment} ends the call ${state}`, async (t) => {
      const session = login();
      const server = await serve(t, (call, response) => {
        session.user = next;
        answer(call, response);
      });
      const outcome = await new ResilientFetch({ ...quick, ...session.options }).send(server.url, { ...post, lookup });
      assertHas(outcome, { state, reason: "auth", next: "sign_in" });
      assert.deepEqual([headerIn(server), session.refreshes], [["Bearer ann-1"], 0]);
    });
  }
}

test("a change of owner while the token is fetched sends nothing", async (t) => {
  const [server, session] = [await serve(t, ok), login()];
  const client = new ResilientFetch({ ...session.options, headers: async () => bearer((session.user = "bob")) });
  assertHas(await client.send(server.url, post), { state: "failed", reason: "auth" });
  assert.equal(server.calls.length, 0);
});

test("a change of owner while a call waits for a slot sends nothing", async (t) => {
  const session = login();
  const server = await serve(t, (call, response) => {
    session.user = "bob";
    ok(call, response);
  });
  const client = new ResilientFetch({ ...session.options, maxConcurrent: 1 });
  const [first, second] = await Promise.all([client.send(server.url, post), client.send(server.url, post)]);
  assert.deepEqual([first.state, second.state, writesTo(server).length], ["succeeded", "failed", 1]);
});
