// Nothing that a later call does erases or contradicts what is known of a write's id.

import assert from "node:assert/strict";
import { test } from "node:test";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { assertHas, assertOneOf, rejection, settles, until } from "../support/expect.mjs";
import { ok, reply, reset, serve, withLookup, writesTo, quick } from "../support/server.mjs";
import { held } from "../queue/setup.mjs";

const booking = { method: "POST", body: "room 1", jobId: "a" };
const ENDINGS = { succeeded: ok, unknown: reset };

const LATER_CALLS = {
  "an aborted signal": (client, url) => client.send(url, { ...booking, signal: AbortSignal.abort() }),
  "an aborted signal, under fetch": async (client, url) =>
    outcomeOf(await rejection(client.fetch(url, { ...booking, signal: AbortSignal.abort() }))),
  "an aborted parent": (client, url) =>
    client.send(url, { ...booking, parent: new Request(url, { signal: AbortSignal.abort() }) }),
  "an abort while its body is read"(client, url) {
    const controller = new AbortController();
    const outcome = client.send(url, { ...booking, body: new Blob([booking.body]), signal: controller.signal });
    controller.abort();
    return outcome;
  },
  "no time left": (client, url) =>
    client.send(url, { ...booking, parent: new Request(url, { headers: { "x-deadline-ms": "0" } }) }),
};

for (const [state, answer] of Object.entries(ENDINGS)) {
  for (const [name, callAgain] of Object.entries(LATER_CALLS)) {
    test(`a write that is ${state} stays so for a later call with ${name}`, async (t) => {
      const [server, client] = [await serve(t, answer, ok), new ResilientFetch(quick)];
      assertHas(await client.send(server.url, booking), { state });
      const seen = [];
      client.job("a").subscribe((status) => seen.push(status.state));
      assertHas(await callAgain(client, server.url), { state });
      assertHas(client.job("a").getSnapshot(), { state });
      assert.deepEqual(
        seen.filter((other) => other !== state),
        [],
      );
      assertHas(await client.send(server.url, booking), { state });
      assert.equal(server.calls.length, 1);
    });
  }

  test(`an aborted later call leaves the status of a write that is ${state} as it was`, async (t) => {
    const [server, client] = [await serve(t, answer, ok), new ResilientFetch(quick)];
    await client.send(server.url, booking);
    const before = client.job("a").getSnapshot();
    for (const body of ["room 1", "room 2"]) {
      await client.send(server.url, { ...booking, body, signal: AbortSignal.abort() });
      assert.deepEqual(client.job("a").getSnapshot(), before, body);
    }
  });

  for (const [name, readAnswer, readState] of [
    ["GET", ok, "succeeded"],
    ["a GET that fails", reply(404), "failed"],
  ]) {
    test(`POST, ${name}, POST under one id sends once, and the write stays ${state}`, async (t) => {
      const server = await serve(t, withLookup([answer, ok], [readAnswer]));
      const client = new ResilientFetch(quick);
      await client.send(server.url, booking);
      const before = client.job("a").getSnapshot();
      const seen = [];
      const stop = client.job("a").subscribe((status) => seen.push(status));
      assertHas(await client.send(`${server.url}/bookings/a`, { jobId: "a" }), { state: readState, attempts: 1 });
      stop();
      assertHas(await client.send(server.url, booking), { state });
      assert.equal(writesTo(server).length, 1);
      assert.deepEqual([before.state, seen], [state, []]);
    });
  }
}

test("an aborted later call does not cancel a PUT that succeeded, nor a write that was accepted", async (t) => {
  for (const [method, answer, states] of [
    ["PUT", ok, ["succeeded"]],
    ["POST", reply(202), ["pending", "unknown"]],
  ]) {
    const [server, client] = [await serve(t, answer), new ResilientFetch(quick)];
    await client.send(server.url, { ...booking, method });
    assertOneOf((await client.send(server.url, { ...booking, method, signal: AbortSignal.abort() })).state, states);
    assertOneOf(client.job("a").getSnapshot().state, states);
    assert.equal(server.calls.length, 1);
  }
});

test("a call that is aborted from the start is pending while its write runs, and leaves it running", async (t) => {
  const writes = held();
  const [server, client] = [await serve(t, writes), new ResilientFetch(quick)];
  const first = client.send(server.url, booking);
  await until(() => writes.waiting.length);
  const before = client.job("a").getSnapshot();
  const later = await client.send(server.url, { ...booking, signal: AbortSignal.abort() });
  const during = client.job("a").getSnapshot();
  writes.release(ok);
  assert.deepEqual([later.state, during, (await first).state], ["pending", before, "succeeded"]);
});

test("a read goes while a write with its id runs, and leaves that write's status alone", async (t) => {
  const writes = held();
  const [server, client] = [await serve(t, withLookup([writes], [ok])), new ResilientFetch(quick)];
  const write = client.send(server.url, booking);
  await until(() => writes.waiting.length);
  const before = client.job("a").getSnapshot();
  const read = await settles(client.send(server.url, { jobId: "a" }));
  const during = client.job("a").getSnapshot();
  writes.release(ok);
  assert.deepEqual([read.state, during, (await write).state], ["succeeded", before, "succeeded"]);
});

test("a write goes while a read with its id runs, and the read's end does not replace its status", async (t) => {
  const reads = held();
  const [server, client] = [await serve(t, withLookup([reset, ok], [reads])), new ResilientFetch(quick)];
  const read = client.send(server.url, { jobId: "a" });
  await until(() => reads.waiting.length);
  const write = await settles(client.send(server.url, booking));
  reads.release(ok);
  assert.deepEqual([write.state, (await read).state], ["unknown", "succeeded"]);
  assertHas(client.job("a").getSnapshot(), { state: "unknown" });
  assertHas(await client.send(server.url, booking), { state: "unknown" });
  assert.equal(writesTo(server).length, 1);
});

test("a read that has an id to itself still reports its status", async (t) => {
  const [server, client] = [await serve(t, ok), new ResilientFetch()];
  await client.send(server.url, { jobId: "a" });
  assertHas(client.job("a").getSnapshot(), { state: "succeeded" });
});

const long = "x".repeat(20_000);
for (const [name, ...callers] of [
  ["tokens that differ in an accent", ...["Hà", "Há"].map((user) => ({ headers: { authorization: user } }))],
  ["cookies that differ in an accent", ...["Hà", "Há"].map((user) => ({ headers: { cookie: `user=${user}` } }))],
  ["scopes that differ in an accent", { scope: "Hà" }, { scope: "Há" }],
  ["scopes in Thai", { scope: "นก" }, { scope: "มด" }],
  ["long tokens that differ at the end", ...["a", "b"].map((end) => ({ headers: { authorization: long + end } }))],
]) {
  test(`${name} are two callers`, async () => {
    let sends = 0;
    const client = new ResilientFetch({ fetch: async () => new Response(`booking ${++sends}`) });
    // With no owner, only a look-up can tell another user from a new token.
    const lookup = () => ({ state: "absent" });
    const book = async (init) =>
      (await client.send("https://api.test/", { ...booking, lookup, ...init })).response?.text();
    assert.deepEqual((await Promise.all(callers.map(book))).toSorted(), ["booking 1", "booking 2"]);
    for (const init of callers) await book({ ...init, jobId: "b" });
    assert.equal(sends, 4);
  });
}
