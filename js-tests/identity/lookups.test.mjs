// A look-up is a request like any other: it is signed, refreshed, redirected and classified.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas, settles } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";
import { fail, headerIn, login, lookup, losingBookings, never, only, post } from "./setup.mjs";

const booking = { ...post, ...quick, lookup, settleMs: 0 };
const seeOther = (location) => reply(303, "", { location });
const rejected = reply(200, "", { "x-job-state": "failed" });

test("a lost write with Private-Token is found, and sent once", async (t) => {
  const headers = { "private-token": "ann", "stripe-account": "acct_1" };
  const isAnn = (call) => Object.keys(headers).every((name) => call.headers[name] === headers[name]);
  const server = await serve(t, losingBookings(isAnn));
  for (const [input, init] of [
    [server.url, { ...booking, headers }],
    [new Request(server.url, { ...post, headers }), { ...quick, lookup, settleMs: 0 }],
  ]) {
    assertHas(await new ResilientFetch().send(input, init), { state: "succeeded", attempts: 1 });
  }
  assert.equal(writesTo(server).length, 2);
});

test("a look-up's 401 refreshes, and the write is not sent again", async (t) => {
  const [server, session] = [await serve(t, reset, only("ann-2", ok)), login()];
  assertHas(await new ResilientFetch(session.options).send(server.url, booking), { state: "succeeded", attempts: 1 });
  assert.deepEqual(headerIn(server), ["Bearer ann-1", "Bearer ann-1", "Bearer ann-2"]);
  assert.deepEqual([session.refreshes, writesTo(server).length], [1, 1]);
});

test("check refreshes too", async (t) => {
  const server = await serve(t, only("ann-2", ok));
  assertHas(await new ResilientFetch(login().options).check("a", { lookup: server.url + lookup }), {
    state: "succeeded",
  });
});

for (const [name, options, lookups] of [
  ["no refresh", {}, 1],
  ["a refresh that throws", login({ renewal: fail }).options, 1],
  ["a token that is always refused", login().options, 2],
]) {
  test(`with ${name}, a look-up's 401 leaves the job unknown until the user signs in`, async (t) => {
    const server = await serve(t, reset, ...Array(lookups).fill(reply(401)), ok);
    const { send } = new ResilientFetch(options).with({ jobId: "a", deadlineMs: 1000 });
    const outcome = await settles(send(server.url, booking));
    assertHas(outcome, { state: "unknown", reason: "auth", next: "sign_in", httpStatus: 401 });
    assert.equal(server.calls.length, 1 + lookups);
    assertHas(await send(server.url, booking), { state: "succeeded", reason: undefined });
    assert.equal(writesTo(server).length, 1);
  });
}

test("with a refresh that hangs, a look-up's 401 leaves the job unknown, and is no reason to sign in", async (t) => {
  const server = await serve(t, reset, reply(401), ok);
  const { send } = new ResilientFetch(login({ renewal: never }).options).with({ jobId: "a", deadlineMs: 1000 });
  assertHas(await settles(send(server.url, booking)), { state: "unknown", reason: "timeout", next: "check_status" });
  assertHas(await send(server.url, booking), { state: "succeeded", reason: undefined });
  assert.equal(writesTo(server).length, 1);
});

test("a look-up's 401 after a 202 is unknown, not pending", async (t) => {
  const server = await serve(t, reply(202), reply(401));
  assertHas(await new ResilientFetch().send(server.url, booking), { state: "unknown", next: "sign_in" });
});

test("a look-up follows a 303 with its credentials, and the target is the response", async (t) => {
  const server = await serve(t, reset, seeOther("/bookings/7"), only("ann-1", reply(200, "seven")));
  const { state, response } = await new ResilientFetch(login().options).send(server.url, booking);
  assert.deepEqual([state, await response.text(), server.calls.at(-1).url], ["succeeded", "seven", "/bookings/7"]);
});

for (const [name, ...lookups] of [
  ["a 302", (call, response) => (call.url === "/login" ? ok : reply(302, "", { location: "/login" }))(call, response)],
  ["a 303 to a 404", (call, response) => (call.url === "/gone" ? reply(404) : seeOther("/gone"))(call, response)],
  ["a 303 to a sign-in page", seeOther("/login"), reply(200, "<!doctype html>", { "content-type": "text/html" })],
  ["a loop of 303s", seeOther("/again")],
  ["a 303 to a data URL", seeOther("data:application/json,{}")],
]) {
  test(`${name} tells a look-up nothing`, async (t) => {
    const server = await serve(t, reset, ...lookups);
    assertHas(await new ResilientFetch().send(server.url, { ...booking, deadlineMs: 400 }), { state: "unknown" });
    assert.equal(writesTo(server).length, 1);
  });
}

test("a look-up's 200 that classify gives a reason tells nothing, and a later one is still whole", async (t) => {
  const server = await serve(t, reset, reply(200, { error: "busy" }), reply(200, { room: 12 }));
  const classify = async (response) => ((await response.json()).error ? { reason: "overloaded" } : undefined);
  const { state, response } = await new ResilientFetch({ classify }).send(server.url, booking);
  assert.deepEqual([state, await response.json(), server.calls.length], ["succeeded", { room: 12 }, 3]);
});

for (const [verdict, state] of [
  [{ applied: false }, "succeeded"],
  [{ applied: false, reason: "conflict" }, "unknown"],
  [{ applied: true, reason: "conflict" }, "unknown"],
]) {
  test(`classify's ${JSON.stringify(verdict)} for a look-up leaves the job ${state}`, async (t) => {
    const server = await serve(t, reset, ok);
    const client = new ResilientFetch({ classify: () => verdict, deadlineMs: 500 });
    assertHas(await client.send(server.url, booking), { state });
    assert.equal(writesTo(server).length, 1);
  });
}

for (const [name, answer, expected] of [
  ["a 502", reply(502, "", { "x-request-id": "r1" }), { reason: "server_error", httpStatus: 502, requestId: "r1" }],
  ["a lost reply", reset, { reason: "network" }],
  ["a 202", reply(202), { reason: "rejected", next: "fix_request" }],
]) {
  test(`after ${name} and a look-up's rejected, the reason is ${expected.reason}`, async (t) => {
    const server = await serve(t, withLookup([answer], [rejected]));
    const outcome = await new ResilientFetch().send(server.url, booking);
    assertHas(outcome, { state: "failed", next: "try_later", ...expected });
  });
}

test("a 303 whose target always gives a 401 costs one refresh", async (t) => {
  const lookups = (call, response) => (call.url === "/private" ? reply(401) : seeOther("/private"))(call, response);
  const [server, session] = [await serve(t, reset, lookups), login()];
  const outcome = await new ResilientFetch(session.options).send(server.url, { ...booking, deadlineMs: 2000 });
  assert.equal(session.refreshes, 1);
  assertHas(outcome, { state: "unknown", next: "sign_in" });
});

for (const [name, hasWorked, state, refreshes] of [
  ["has worked for another call is a new expiry", true, "succeeded", 2],
  ["has never worked is final", false, "unknown", 1],
]) {
  test(`after a refresh and a lost repeat, a look-up's 401 to a token that ${name}`, async (t) => {
    const session = login();
    const other = await serve(t, ok);
    const lose = async (call, response) => {
      if (hasWorked) await client.send(other.url);
      reset(call, response);
    };
    const server = await serve(t, reply(401), lose, only("ann-3", ok));
    const client = new ResilientFetch({ ...session.options, origins: [server.url, other.url] });
    assertHas(await client.send(server.url, booking), { state });
    assert.deepEqual([session.refreshes, writesTo(server).length], [refreshes, 2]);
  });
}
