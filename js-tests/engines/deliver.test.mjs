import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { admin, deliver, memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { temporaryFile } from "../server/setup.mjs";
import { assertHas } from "../support/expect.mjs";
import { after, ok, quick, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";

const gist = ({ action, status }) => `${action} ${status.state}`;

for (const [name, open] of Object.entries({ memory: memoryLedger, SQLite: () => sqliteLedger(temporaryFile()) })) {
  /** Each delivery has a client of its own, as another worker has. */
  async function engine(t, answers, call) {
    const [server, ledger] = [await serve(t, ...answers), open()];
    const request = { url: server.url, method: "POST", body: "room 1", ...call };
    const next = (options) =>
      deliver(ledger, { client: new ResilientFetch(quick), queue: "q", id: 1, request, ...options });
    return { server, ledger, request, next };
  }

  test(`${name}: of many deliveries, at once and later, one sends`, async (t) => {
    const { server, next } = await engine(t, [after(300, ok)]);
    const all = await Promise.all([next(), next(), next()]);
    assert.deepEqual(all.map(({ action }) => action).toSorted(), ["done", "retry", "retry"]);
    assert.deepEqual(await all.find(({ response }) => response).response.json(), { ok: true });
    const later = await next();
    assert.deepEqual(
      [gist(later), later.response, later.delayMs, server.calls.length],
      ["done succeeded", undefined, 0, 1],
    );
  });

  test(`${name}: each ending has its action`, async (t) => {
    const lookup = { lookup: "/jobs/{jobId}" };
    for (const [answers, call, expected, writes] of [
      [[reply(202)], {}, ["done pending", "done pending"], 1],
      [[reply(400)], {}, ["dead failed"], 1],
      [[reply(429), ok], {}, ["retry failed", "done succeeded"], 2],
      [[reset, ok], {}, ["dead unknown", "dead unknown"], 1],
      [[reset, ok], { effect: "idempotent" }, ["retry unknown", "done succeeded"], 2],
      [[withLookup([reset], [ok])], lookup, ["done succeeded"], 1],
    ]) {
      const { server, next } = await engine(t, answers, call);
      for (const step of expected) assert.equal(gist(await next()), step);
      assert.equal(writesTo(server).length, writes);
    }
  });

  test(`${name}: the server's wait is kept, and only a count gives a job up`, async (t) => {
    const waiting = await engine(t, [reply(429, "", { "retry-after": "86400" })]);
    for (const { action, delayMs } of [await waiting.next(), await waiting.next()])
      assert.ok(action === "retry" && delayMs > 86_000_000);
    assert.equal(waiting.server.calls.length, 1);

    const { next } = await engine(t, [reply(429)]);
    for (let count = 0; count < 6; count++) assert.equal((await next()).action, "retry");
    assert.equal((await next({ attempt: 3 })).action, "retry");
    assertHas((await next({ attempt: 4 })).status, { state: "failed", reason: "rate_limited", httpStatus: 429 });
    assert.equal((await next({ attempt: 2, maxDeliveries: 2 })).action, "dead");
  });

  test(`${name}: a job is its queue, scope and id, on one client too`, async (t) => {
    const [{ server, request, next }, client] = [await engine(t, [ok]), new ResilientFetch()];
    const others = [{}, { queue: "other" }, { id: "2" }, { request: { ...request, scope: "bo" } }];
    for (const options of [...others, { id: "1" }, { request: { ...request, body: "signed anew" } }]) {
      assert.equal(gist(await next({ client, ...options })), "done succeeded");
    }
    assert.equal(server.calls.length, others.length);
  });

  test(`${name}: an operator can list a job in doubt, and settle it`, async (t) => {
    const { server, ledger, next } = await engine(t, [reset]);
    await next();
    const [{ id, jobId }] = (await admin(ledger).list()).jobs;
    await admin(ledger).settle(id, { state: "succeeded" });
    assert.deepEqual([jobId, gist(await next()), server.calls.length], ["1", "done succeeded", 1]);

    await next({ id: 2 });
    await admin(ledger).settle((await admin(ledger).list()).jobs[0].id, { state: "failed" });
    assert.deepEqual([gist(await next({ id: 2 })), server.calls.length], ["dead unknown", 3]);
  });
}

test("a wrong option is a TypeError that names it, and a wrong request a dead letter", async () => {
  const options = { client: new ResilientFetch(), queue: "q", id: "1", request: { url: "http://127.0.0.1:1/" } };
  for (const wrong of [
    { id: undefined },
    { id: "" },
    { queue: undefined },
    { request: {} },
    { attempt: 0 },
    { client: {} },
    { lease: 1 },
  ]) {
    await assert.rejects(deliver(memoryLedger(), { ...options, ...wrong }), {
      name: "TypeError",
      message: new RegExp(Object.keys(wrong)[0]),
    });
  }
  const errors = [];
  const { action, status } = await deliver(memoryLedger(), {
    ...options,
    request: { url: "nowhere" },
    onError: (error) => errors.push(error),
  });
  assert.deepEqual([action, status.reason, errors.length], ["dead", "invalid_request", 1]);
});
