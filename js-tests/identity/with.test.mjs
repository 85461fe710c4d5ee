import assert from "node:assert/strict";
import { test } from "node:test";
import createClient from "openapi-fetch";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { assertHas, rejection } from "../support/expect.mjs";
import { after, ok, quick, reply, reset, serve, writesTo } from "../support/server.mjs";
import { headerIn, login, lookup, losingBookings, only, post } from "./setup.mjs";

test("defaults stack: the call's over the latest with's over the client's, which stay as they were", async (t) => {
  const server = await serve(t, ok);
  const client = new ResilientFetch({ maxAttempts: 2 });
  const three = client.with({ maxAttempts: 3 });
  await three.send(server.url);
  await three.with({ maxAttempts: undefined }).send(server.url);
  await three.with({ maxAttempts: 5 }).send(server.url);
  await three.send(server.url, { maxAttempts: 6 });
  await client.send(server.url);
  assert.deepEqual(headerIn(server, "x-max-attempts"), ["3", "3", "5", "6", "2"]);
});

test("it shares jobs, statuses, doubts and statistics with its client", async (t) => {
  const server = await serve(t, after(50, reset));
  const client = new ResilientFetch();
  const named = client.with({ jobId: "a" });
  await Promise.all([named.send(server.url, post), client.send(server.url, { ...post, jobId: "a" })]);
  assertHas(await client.with({ jobId: "a" }).send(server.url, post), { state: "unknown" });
  assertHas(client.job("a").getSnapshot(), { state: "unknown" });
  assert.deepEqual([server.calls.length, named.stats()], [1, client.stats()]);
});

test("it shares the login's one refresh", async (t) => {
  const [server, session] = [await serve(t, only("ann-2", ok)), login()];
  const client = new ResilientFetch(session.options);
  const responses = await Promise.all([..."abc"].map((jobId) => client.with({ jobId }).fetch(server.url, post)));
  assert.deepEqual([responses.map(({ status }) => status), session.refreshes], [[200, 200, 200], 1]);
});

test("an option for the constructor alone, an unknown one or a wrong value is a TypeError that names it", () => {
  const wrong = {
    ...login().options,
    credentialNames: ["a"],
    retryBudget: false,
    cooldown: false,
    breaker: true,
    onBreaker() {},
    maxConcurrent: 1,
    maxWaiting: 1,
    rateLimit: { perSecond: 1 },
    endpoints: [{ baseUrl: "http://127.0.0.1" }],
    fallback() {},
    fleet() {},
    jobID: "a",
    deadlineMs: -1,
  };
  const client = new ResilientFetch();
  for (const [name, value] of Object.entries(wrong)) {
    assert.throws(() => client.with({ [name]: value }), { name: "TypeError", message: new RegExp(`"${name}"`) });
  }
  assert.throws(() => client.with(null), TypeError);
});

function bookWithOpenapi(client, server, options) {
  const api = createClient({ baseUrl: server.url, fetch: client.fetch });
  return api.POST("/bookings", { body: { room: 12 }, fetch: client.with(options).fetch });
}

test("openapi-fetch: a double click is one booking, through a refresh", async (t) => {
  const server = await serve(t, only("ann-2", after(50, reply(201, { id: 7 }))));
  const client = new ResilientFetch(login().options);
  const clicks = await Promise.all([1, 2].map(() => bookWithOpenapi(client, server, { jobId: "a" })));
  for (const { data, response } of clicks) {
    assert.deepEqual(data, { id: 7 });
    assertHas(outcomeOf(response), { state: "succeeded", jobId: "a" });
  }
  assertHas((await bookWithOpenapi(client, server, { jobId: "a" })).response, { status: 204 });
  assert.deepEqual(headerIn(server, "idempotency-key"), ["a", "a"]);
  assert.deepEqual(JSON.parse(server.calls[1].body), { room: 12 });
});

test("openapi-fetch: a lost booking is unknown, and the next click looks it up", async (t) => {
  const [server, client] = [await serve(t, losingBookings()), new ResilientFetch(quick)];
  assertHas(outcomeOf(await rejection(bookWithOpenapi(client, server, { jobId: "a" }))), { state: "unknown" });
  assert.deepEqual((await bookWithOpenapi(client, server, { jobId: "a", lookup })).data, { key: "a" });
  assert.equal(writesTo(server).length, 1);
});
