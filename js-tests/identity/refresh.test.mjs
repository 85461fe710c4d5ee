import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { assertHas, settles, until } from "../support/expect.mjs";
import { after, events, ok, quick, reply, reset, serve, writesTo } from "../support/server.mjs";
import { bearer, fail, headerIn, login, lookup, never, only, post } from "./setup.mjs";

const SIGNED_OUT = { state: "failed", reason: "auth", next: "sign_in", httpStatus: 401 };
const many = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
const statesOf = (outcomes) => [...new Set(outcomes.map(({ state }) => state))];

test("after a 401 the same request goes once more with the new token, which is no attempt", async (t) => {
  const [server, session] = [await serve(t, only("ann-2", ok)), login()];
  const outcome = await new ResilientFetch({ ...session.options, maxAttempts: 1 }).send(server.url, post);
  assertHas(outcome, { state: "succeeded", attempts: 1, reason: undefined, httpStatus: 200 });
  assert.deepEqual(headerIn(server), ["Bearer ann-1", "Bearer ann-2"]);
  assert.deepEqual(headerIn(server, "x-attempt"), ["1", "1"]);
  assert.deepEqual(headerIn(server, "idempotency-key"), [outcome.jobId, outcome.jobId]);
  assert.deepEqual([`${server.calls[1].body}`, session.refreshes], [post.body, 1]);
});

for (const [kind, answer, read] of [
  ["fetch", reply(200, "hi"), async (client, url) => (await client.fetch(url, post)).text()],
  ["fetch of a Request", reply(200, "hi"), async (client, url) => (await client.fetch(new Request(url, post))).text()],
  ["sdkFetch", reply(200, "hi"), async (client, url) => (await client.sdkFetch(url, post)).text()],
  ["stream", events("data: hi\n\n"), async (client, url) => (await Array.fromAsync(client.stream(url)))[0].data],
]) {
  test(`${kind} never shows a 401 that a refresh cures`, async (t) => {
    const server = await serve(t, only("ann-2", answer));
    assert.equal(await read(new ResilientFetch(login().options), server.url), "hi");
  });
}

for (const [name, delayOf] of [
  ["together", () => 0],
  ["before, during and after the refresh", (index) => index * 2],
]) {
  test(`200 calls that meet a 401 ${name} cause one refresh`, async (t) => {
    const refused = [];
    const server = await serve(t, (call, response) => {
      if (call.headers.authorization === "Bearer ann-2") return ok(call, response);
      if (refused.push(response) < 200) return;
      refused.forEach((held, index) => after(delayOf(index), reply(401))(call, held));
    });
    const session = login({ renewal: () => new Promise((resolve) => setTimeout(resolve, 100)) });
    const client = new ResilientFetch(session.options);
    assert.deepEqual(statesOf(await many(200, () => client.send(server.url, post))), ["succeeded"]);
    assert.deepEqual([session.refreshes, server.calls.length], [1, 400]);
  });
}

for (const [name, renewal, sends] of [
  ["a token that is always refused", undefined, 2],
  ["a refresh that throws", fail, 1],
]) {
  test(`${name} costs one refresh, and fetch gives the 401`, async (t) => {
    const [server, session] = [await serve(t, reply(401, "expired")), login({ renewal })];
    const response = await new ResilientFetch({ ...quick, ...session.options }).fetch(server.url, post);
    assert.deepEqual([response.status, await response.text()], [401, "expired"]);
    assertHas(outcomeOf(response), { ...SIGNED_OUT, attempts: 1 });
    assert.deepEqual([session.refreshes, server.calls.length], [1, sends]);
  });

  test(`${name} costs 200 calls one refresh`, async (t) => {
    const [server, session] = [await serve(t, reply(401)), login({ renewal })];
    const client = new ResilientFetch({ ...quick, ...session.options });
    for (const outcome of await many(200, () => client.send(server.url, post))) assertHas(outcome, SIGNED_OUT);
    assert.equal(session.refreshes, 1);
    assert.ok(server.calls.length <= 200 * sends);
  });
}

test("headers that are new at every asking do not make a loop", async (t) => {
  const [server, session] = [await serve(t, reply(401)), login()];
  const client = new ResilientFetch({ ...session.options, headers: () => bearer(crypto.randomUUID()) });
  assertHas(await client.send(server.url, post), SIGNED_OUT);
  assert.deepEqual([session.refreshes, server.calls.length], [1, 3]);
});

test("a refresh that hangs ends the call at its deadline, and holds no slot", async (t) => {
  const server = await serve(t, reply(401), ok);
  const session = login({ renewal: never });
  const client = new ResilientFetch({ ...session.options, maxConcurrent: 1 });
  let outcome;
  const sent = client.send(server.url, { ...post, deadlineMs: 1000 }).then((ended) => (outcome = ended));
  await until(() => session.refreshes);
  assert.deepEqual([(await client.send(server.url)).state, outcome], ["succeeded", undefined]);
  assertHas(await settles(sent), { state: "failed", reason: "timeout", stoppedBy: "deadline" });
});

test("a refresh that leaves an invalid header sends nothing more", async (t) => {
  const [server, session] = [await serve(t, reply(401)), login()];
  const headers = () => bearer(session.refreshes ? "a\nb" : "a");
  const outcome = await new ResilientFetch({ ...quick, ...session.options, headers }).send(server.url, post);
  assertHas(outcome, { state: "failed", reason: "auth", next: "sign_in" });
  assert.deepEqual([session.refreshes, server.calls.length], [1, 1]);
});

test("a refresh that failed is tried again by a later call", async (t) => {
  const server = await serve(t, only("ann-2", ok));
  const session = login({ renewal: () => session.refreshes > 1 || fail() });
  const client = new ResilientFetch(session.options);
  assertHas(await client.send(server.url), SIGNED_OUT);
  assertHas(await client.send(server.url), { state: "succeeded" });
});

for (const [how, state] of [
  ["is aborted", "cancelled"],
  ["times out", "failed"],
]) {
  test(`when the call that began a refresh ${how}, the others still get it`, async (t) => {
    const [server, renewal, controller] = [
      await serve(t, only("ann-2", ok)),
      Promise.withResolvers(),
      new AbortController(),
    ];
    const session = login({ renewal: () => renewal.promise });
    const client = new ResilientFetch(session.options);
    const leaving = state === "failed" ? { deadlineMs: 700 } : { signal: controller.signal };
    const first = client.send(server.url, { ...post, ...leaving });
    await until(() => session.refreshes);
    const others = many(5, () => client.send(server.url, post));
    await until(() => server.calls.length === 6);
    controller.abort();
    assertHas(await first, { state });
    renewal.resolve();
    assert.deepEqual(statesOf(await others), ["succeeded"]);
    assert.deepEqual([session.refreshes, server.calls.length], [1, 11]);
  });
}

test("a call that shares a job takes it over when the first leaves during the refresh", async (t) => {
  const [server, renewal, controller] = [
    await serve(t, only("ann-2", ok)),
    Promise.withResolvers(),
    new AbortController(),
  ];
  const session = login({ renewal: () => renewal.promise });
  const { send } = new ResilientFetch({ ...quick, ...session.options }).with({ jobId: "a", maxAttempts: 1 });
  const [first, second] = [send(server.url, { ...post, signal: controller.signal }), send(server.url, post)];
  await until(() => session.refreshes);
  controller.abort();
  assertHas(await first, { state: "pending" });
  renewal.resolve();
  assertHas(await second, { state: "succeeded", attempts: 1 });
  assert.deepEqual([session.refreshes, headerIn(server).filter((token) => token === "Bearer ann-2").length], [1, 1]);
});

for (const [name, accepted, refreshes] of [
  ["is tried before any refresh", "ann-2", 0],
  ["is refreshed if it is refused too", "ann-3", 1],
]) {
  test(`a token that is already new ${name}`, async (t) => {
    const session = login();
    const expire = (call, response) => (session.serial++, reply(401)(call, response));
    const server = await serve(t, expire, only(accepted, ok));
    assertHas(await new ResilientFetch(session.options).send(server.url, post), { state: "succeeded", attempts: 1 });
    assert.equal(session.refreshes, refreshes);
  });
}

test("a token that expires twice in one job is refreshed twice", async (t) => {
  const [server, session] = [await serve(t, reply(401), reply(429), reply(401), ok), login()];
  const outcome = await new ResilientFetch({ ...quick, ...session.options }).send(server.url, post);
  assertHas(outcome, { state: "succeeded", attempts: 2 });
  assert.equal(session.refreshes, 2);
});

test("each owner has a refresh of their own, which runs in their async context", async (t) => {
  const [user, renewed] = [new AsyncLocalStorage(), []];
  const server = await serve(t, (call, response) => {
    const token = call.headers.authorization;
    (token.endsWith("old") ? reply(401) : reply(200, token))(call, response);
  });
  const client = new ResilientFetch({
    owner: () => user.getStore(),
    headers: () => bearer(renewed.includes(user.getStore()) ? user.getStore() : "old"),
    refresh: () => new Promise((resolve) => setTimeout(resolve, 50)).then(() => renewed.push(user.getStore())),
  });
  const nameOf = (index) => ["ann", "bob", "cat"][index % 3];
  const ask = async () => (await client.fetch(server.url, post)).text();
  const answers = await many(30, (index) => user.run(nameOf(index), ask));
  assert.deepEqual(answers, await many(30, (index) => `Bearer ${nameOf(index)}`));
  assert.deepEqual(renewed.toSorted(), ["ann", "bob", "cat"]);
});

test("a user who signs in during a refresh is not sent another's call", async (t) => {
  const server = await serve(t, reply(401), ok);
  const session = login({ renewal: () => (session.user = "bob") });
  assertHas(await new ResilientFetch(session.options).send(server.url, post), SIGNED_OUT);
  assert.equal(server.calls.length, 1);
});

test("a refresh with no headers, as for a cookie, sends once more", async (t) => {
  const [server, session] = [await serve(t, reply(401), ok), login()];
  const client = new ResilientFetch({ refresh: session.options.refresh });
  assertHas(await client.send(server.url, post), { state: "succeeded", attempts: 1 });
  assert.equal(session.refreshes, 1);
});

test("a 401 that stays does not clear the doubt of an earlier attempt", async (t) => {
  const server = await serve(t, reset, reply(401));
  const client = new ResilientFetch({ ...quick, ...login().options });
  assertHas(await client.send(server.url, { ...post, method: "PUT" }), { state: "unknown", reason: "auth" });
});

test("a write is not repeated for a 401 that follows its redirect, or that classify calls applied", async (t) => {
  const client = new ResilientFetch({ ...quick, ...login().options });
  const moved = await serve(t, reply(303, "", { location: "/receipt" }), reply(401));
  assertHas(await client.send(moved.url, post), { state: "unknown" });
  const odd = await serve(t, reply(401));
  assertHas(await client.send(odd.url, { ...post, classify: () => ({ applied: true }) }), { state: "succeeded" });
  assert.deepEqual([writesTo(moved).length, writesTo(odd).length], [1, 1]);
});

test("a 403 or a 407 causes no refresh", async (t) => {
  const [server, session] = [await serve(t, reply(403), reply(407)), login()];
  const client = new ResilientFetch({ ...session.options, maxAttempts: 1 });
  assert.deepEqual(statesOf([await client.send(server.url), await client.send(server.url)]), ["failed"]);
  assert.equal(session.refreshes, 0);
});

test("a body that was too large to keep is not sent again, but the next upload has a new token", async (t) => {
  const [server, session] = [await serve(t, only("ann-2", ok)), login()];
  const client = new ResilientFetch({ ...session.options, maxReplayBytes: 10 });
  const upload = () => client.send(server.url, { ...post, body: new Blob(["x".repeat(100)]).stream(), duplex: "half" });
  assertHas(await upload(), { state: "failed", httpStatus: 401, stoppedBy: "body_not_replayable" });
  assertHas(await upload(), { state: "succeeded" });
  assert.deepEqual(headerIn(server), ["Bearer ann-1", "Bearer ann-2"]);
});

test("a call that shares a job takes it over when the first times out in a look-up's refresh", async (t) => {
  const [server, renewal] = [await serve(t, reply(502), only("ann-2", ok)), Promise.withResolvers()];
  const session = login({ renewal: () => renewal.promise });
  const { send } = new ResilientFetch(session.options).with({ jobId: "a", lookup });
  const [first, second] = [send(server.url, { ...post, deadlineMs: 700 }), send(server.url, post)];
  assertHas(await first, { state: "pending" });
  renewal.resolve();
  assertHas(await second, { state: "succeeded", reason: undefined });
  assert.deepEqual([session.refreshes, writesTo(server).length], [1, 1]);
});
