// Who counts as one caller, and how doubt follows an action from one token to the next.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { after, ok, quick, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";
import { bearer, login, lookup, losingBookings, post } from "./setup.mjs";

const booking = { ...post, jobId: "a" };

/** Each says who is calling as `{ query, ...init }`. */
const TOKENS = {
  Authorization: (value) => ({ headers: bearer(value) }),
  "Private-Token": (value) => ({ headers: { "Private-Token": value } }),
  Cookie: (value) => ({ headers: { cookie: `sid=${value}` } }),
  "a name in credentialNames": (value) => ({ headers: { x_badge: value } }),
  "?accessToken": (value) => ({ query: `?accessToken=${value}` }),
  "?key": (value) => ({ query: `?key=${value}` }),
};
const PARTIES = {
  "Stripe-Account": (value) => ({ headers: { ...bearer("platform"), "Stripe-Account": value } }),
  "?tenant_id": (value) => ({ query: `?tenant_id=${value}` }),
  scope: (value) => ({ scope: value }),
  owner: (value) => ({ user: value }),
};

function caller(server, says, options) {
  let signedIn;
  const client = new ResilientFetch({ ...quick, credentialNames: ["X-Badge"], owner: () => signedIn, ...options });
  return (value, more) => {
    const { query = "", user, ...init } = says(value);
    signedIn = user;
    return client.send(`${server.url}/book${query}`, { ...booking, ...init, ...more });
  };
}

/** With no owner, only a look-up can tell another user from a new token. */
const NOT_FOUND = { lookup: () => ({ state: "absent" }) };

for (const [name, says] of Object.entries({ ...TOKENS, ...PARTIES })) {
  test(`two values of ${name} share no success`, async (t) => {
    const server = await serve(t, ok, reply(400));
    const send = caller(server, says, NOT_FOUND);
    const states = [(await send("ann")).state, (await send("bob")).state, (await send("ann")).state];
    assert.deepEqual([states, server.calls.length], [["succeeded", "failed", "succeeded"], 2]);
  });

  // One variable cannot hold two owners at once; refresh.test.mjs has them in async contexts.
  if (name === "owner") continue;
  test(`two values of ${name} share no job or response`, async (t) => {
    const server = await serve(t, after(50, reply(200, "first")), reply(200, "second"));
    const send = caller(server, says, NOT_FOUND);
    const outcomes = await Promise.all([send("ann"), send("bob"), send("ann")]);
    const [ann, bob, annAgain] = await Promise.all(outcomes.map(({ response }) => response.text()));
    assert.deepEqual([ann === bob, ann === annAgain, server.calls.length], [false, true, 2]);
  });
}

for (const [name, says] of Object.entries(TOKENS)) {
  for (const jobId of ["a", undefined]) {
    test(`doubt about a ${jobId ? "chosen" : "generated"} id outlives a new ${name}`, async (t) => {
      const server = await serve(
        t,
        losingBookings(({ url, headers }) => JSON.stringify([url, headers]).includes("third")),
      );
      const send = caller(server, says);
      const first = await send("first", { jobId });
      const again = { jobId: first.jobId };
      assertHas(await send("second", again), { state: "unknown", next: "check_status", attempts: 0 });
      assertHas(await send("third", { ...again, lookup, deadlineMs: 2000 }), { state: "succeeded" });
      assert.deepEqual([first.state, writesTo(server).length], ["unknown", 1]);
    });
  }
}

for (const [name, says] of Object.entries(PARTIES)) {
  test(`doubt does not pass to another ${name}, whose success does not clear it`, async (t) => {
    const server = await serve(t, reset, ok);
    const send = caller(server, says);
    const states = [(await send("ann")).state, (await send("bob")).state, (await send("ann")).state];
    assert.deepEqual([states, server.calls.length], [["unknown", "succeeded", "unknown"], 2]);
  });
}

test("a write that was accepted is not sent again under a new token", async (t) => {
  const server = await serve(t, reply(202));
  const send = caller(server, TOKENS.Authorization);
  assertHas(await send("old"), { state: "pending" });
  assertHas(await send("new"), { state: "unknown" });
  assert.equal(server.calls.length, 1);
});

test("another user's other request under the same id inherits no doubt", async (t) => {
  const send = caller(await serve(t, reset, ok), TOKENS.Authorization);
  await send("ann");
  assertHas(await send("bob", { body: "room=7" }), { state: "succeeded" });
});

for (const jobId of ["a", undefined]) {
  test(`a lost write with a ${jobId ? "chosen" : "generated"} id is looked up with the refreshed token`, async (t) => {
    const server = await serve(
      t,
      losingBookings(({ headers }) => headers.authorization === "Bearer ann-2"),
    );
    const session = login();
    const client = new ResilientFetch(session.options);
    const first = await client.send(server.url, { ...post, jobId });
    await session.options.refresh();
    assertHas(await client.send(server.url, { ...post, jobId: first.jobId, lookup }), { state: "succeeded" });
    assert.equal(writesTo(server).length, 1);
  });
}

test("on a server a success survives a new token only with owner", async (t) => {
  for (const [user, state] of [
    ["ann", "succeeded"],
    [undefined, "unknown"],
  ]) {
    const server = await serve(t, ok);
    const send = caller(server, (token) => ({ headers: bearer(token), user }));
    assert.deepEqual([(await send("old")).state, (await send("new")).state], ["succeeded", state]);
    assert.equal(server.calls.length, 1);
  }
});

test("when memory is full, successes are forgotten before doubts", async () => {
  const sent = [];
  const client = new ResilientFetch({
    async fetch(url) {
      sent.push(url);
      if (url.endsWith("lost")) throw new TypeError("fetch failed");
      return new Response(null, { status: 204 });
    },
  });
  const send = (jobId, token) => client.send(`http://127.0.0.1/${jobId}`, { ...post, jobId, headers: bearer(token) });
  await send("lost", "old");
  for (let index = 1; index < 10_000; index++) await send(`${index}`, "old");
  await send("1", "old");
  assert.equal(sent.length, 10_000, "10,000 ids fit");
  for (let index = 10_000; index < 21_000; index++) await send(`${index}`, "old");
  sent.length = 0;
  assertHas(await send("lost", "new"), { state: "unknown" });
  await send("1", "old");
  assert.deepEqual(sent, ["http://127.0.0.1/1"]);
});

for (const [name, answer, init, state] of [
  ["went through", ok, {}, "failed"],
  ["may have gone through", reset, {}, "unknown"],
  ["is found by a look-up", withLookup([reset], [ok]), { lookup }, "failed"],
]) {
  test(`an edit of a write that ${name} is a key conflict, with the advice to check`, async (t) => {
    const server = await serve(t, answer);
    const client = new ResilientFetch(login().options);
    await client.send(server.url, booking);
    const outcome = await client.send(server.url, { ...booking, body: "room=7", ...init });
    assertHas(outcome, { state, reason: "key_conflict", next: "check_status" });
    assert.equal(writesTo(server).length, 1);
  });
}
