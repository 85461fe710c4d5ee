// The client against the package's own ledger, where a job ends `unknown` only if the ledger cannot speak for it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { memoryLedger } from "resilient-fetch/server";
import { proxy } from "resilient-fetch/workers";
import { listen } from "../server/setup.mjs";
import { assertHas } from "../support/expect.mjs";
import { quick } from "../support/server.mjs";
import { answerLost, LOOKUP, openHotel, relay, requestLost, SOLD_OUT } from "./hotel.mjs";

const clientOf = (origin, options) => new ResilientFetch({ ...quick, lookup: origin + LOOKUP, ...options });
const booking = (room, init) => ({ method: "POST", body: JSON.stringify({ room }), jobId: "a7", ...init });
const NEVER_ARRIVED = { state: "failed", next: "try_later" };

/** Leaves the job `unknown`: its request is lost, and the server cannot be asked. */
async function loseContact(hotel, client, init) {
  hotel.isDown = true;
  const outcome = await client.send(hotel.url, booking("12", { deadlineMs: 1000, maxAttempts: 1, ...init }));
  assert.equal(outcome.state, "unknown");
  hotel.isDown = false;
}

test("a write that meets no fault is one request", async (t) => {
  const hotel = await openHotel(t);
  assertHas(await clientOf(hotel.origin).send(hotel.url, booking("12")), { state: "succeeded" });
  assert.deepEqual(hotel.trail(), ["POST"]);
});

test("a write that never arrived is sent again, each time with a new token", async (t) => {
  const hotel = await openHotel(t, requestLost, requestLost);
  assertHas(await clientOf(hotel.origin).send(hotel.url, booking("12")), { state: "succeeded", attempts: 3 });
  assert.deepEqual(hotel.trail(), ["POST", "GET", "FENCE", "POST", "GET", "FENCE", "POST"]);
  assert.deepEqual(hotel.rooms, ["12"]);
});

test("a write whose answer is lost is found, and not fenced", async (t) => {
  const hotel = await openHotel(t, answerLost);
  assertHas(await clientOf(hotel.origin).send(hotel.url, booking("12")), { state: "succeeded" });
  assert.deepEqual(hotel.trail(), ["POST", "GET"]);
});

for (const effect of ["write", "idempotent"]) {
  test(`${effect}: with every request lost it is failed, and none of them runs later`, async (t) => {
    const hotel = await openHotel(t, requestLost, requestLost);
    const outcome = await clientOf(hotel.origin, { effect, maxAttempts: 2 }).send(hotel.url, booking("12"));
    assertHas(outcome, { ...NEVER_ARRIVED, httpStatus: 502, attempts: 2 });
    for (const late of hotel.posts()) assert.equal((await late.deliver()).status, 428);
    assert.deepEqual(hotel.rooms, []);
  });

  for (const page of ["this", "a reloaded"]) {
    test(`${effect}: a refusal after a lost attempt is failed, and ${page} page may correct it`, async (t) => {
      const hotel = await openHotel(t, requestLost);
      const client = clientOf(hotel.origin, { effect });
      const refused = await client.send(hotel.url, booking(SOLD_OUT));
      assertHas(refused, { state: "failed", providerCode: "sold_out", next: "fix_request" });
      assert.deepEqual(await refused.response.json(), { error: { code: "sold_out" } });
      assert.equal((await hotel.posts()[0].deliver()).status, 428);

      const next = page === "this" ? client : clientOf(hotel.origin, { effect });
      assertHas(await next.send(hotel.url, booking("14", { maxAttempts: 1 })), { state: "succeeded", attempts: 1 });
      assert.deepEqual(hotel.rooms, ["14"]);
    });
  }

  test(`${effect}: another body goes once the first is known not to have arrived`, async (t) => {
    const hotel = await openHotel(t, requestLost);
    const client = clientOf(hotel.origin, { effect });
    await loseContact(hotel, client);
    assertHas(await client.send(hotel.url, booking("14")), { state: "succeeded" });
    await hotel.posts()[0].deliver();
    assert.deepEqual(hotel.rooms, ["14"]);
  });
}

test("check gives failed to the client that sent the write, or with startedAt, and to nobody else", async (t) => {
  const hotel = await openHotel(t, requestLost);
  const [client, startedAt] = [clientOf(hotel.origin), Date.now()];
  await loseContact(hotel, client);

  assertHas(await clientOf(hotel.origin).check("a7"), { state: "unknown" });
  assert.ok(!hotel.trail().includes("FENCE"));
  assertHas(await client.check("a7"), NEVER_ARRIVED);
  assertHas(await clientOf(hotel.origin).check("a7", { startedAt }), NEVER_ARRIVED);
  assert.equal((await hotel.posts()[0].deliver()).status, 428);
  assertHas(await client.send(hotel.url, booking("12")), { state: "succeeded" });
  assert.deepEqual(hotel.rooms, ["12"]);
});

test("a check does not take a fence for a verdict on a send that came after it", async (t) => {
  const hotel = await openHotel(t);
  const [fenced, sent] = [Promise.withResolvers(), Promise.withResolvers()];
  let fences = 0;
  async function withFirstFenceLate(url, init) {
    const response = await fetch(url, init);
    if (`${url}`.endsWith("%C2%A7") && ++fences === 1) await (fenced.resolve(), sent.promise);
    return response;
  }
  const client = clientOf(hotel.origin, { fetch: withFirstFenceLate });
  const checking = client.check("a7", { startedAt: Date.now() });
  await fenced.promise;
  assertHas(await client.send(hotel.url, booking("12")), { state: "succeeded" });
  sent.resolve();
  assertHas(await checking, { state: "succeeded" });
});

test("a resumed call that shares a refused one's job settles its own doubt", async (t) => {
  const hotel = await openHotel(t);
  const client = clientOf(hotel.origin);
  const inits = [{}, { resume: true, startedAt: Date.now() }];
  for (const outcome of await Promise.all(inits.map((init) => client.send(hotel.url, booking(SOLD_OUT, init))))) {
    assertHas(outcome, { state: "failed", providerCode: "sold_out" });
  }
});

test("a lost idempotent write under an id that is applied with another body is settled only by a ledger", async (t) => {
  for (const [isLedger, verdict] of [
    [true, { state: "failed", reason: "key_conflict" }],
    [false, { state: "unknown", stoppedBy: "attempts" }],
  ]) {
    const hotel = await openHotel(t, relay, requestLost);
    const unnamed = (url, init) => fetch(url, init).then(({ body, status }) => new Response(body, { status }));
    const client = clientOf(hotel.origin, { effect: "idempotent", maxAttempts: 1, fetch: isLedger ? fetch : unnamed });
    assertHas(await client.send(hotel.url, booking("12")), { state: "succeeded" });
    assertHas(await client.send(hotel.url, booking("14")), verdict);
    assert.deepEqual(hotel.rooms, ["12"]);
  }
});

test("resume sends a write that never arrived only with startedAt", async (t) => {
  const hotel = await openHotel(t);
  const [startedAt, init] = [Date.now(), booking("12", { resume: true })];
  assertHas(await clientOf(hotel.origin).send(hotel.url, { ...init, deadlineMs: 500 }), { state: "unknown" });
  assert.deepEqual(hotel.posts(), []);
  assertHas(await clientOf(hotel.origin).send(hotel.url, { ...init, startedAt }), { state: "succeeded" });
});

test("a memory ledger that has restarted gives no verdict on a job from before, but does on a later one", async (t) => {
  const hotel = await openHotel(t, answerLost, requestLost);
  hotel.ledger = memoryLedger();
  const [client, startedAt] = [clientOf(hotel.origin), Date.now()];
  await loseContact(hotel, client);
  hotel.ledger = memoryLedger();
  assertHas(await client.check("a7"), { state: "unknown" });
  assertHas(await clientOf(hotel.origin).check("a7", { startedAt }), { state: "unknown" });
  assertHas(await client.send(hotel.url, booking("12", { deadlineMs: 500 })), { state: "unknown" });
  assert.deepEqual(hotel.rooms, ["12"]);
  await sleep(500);
  assertHas(await client.send(hotel.url, booking("14", { jobId: "b8" })), { state: "succeeded", attempts: 2 });
});

test("a write that went without its key gets no verdict", async (t) => {
  const hotel = await openHotel(t, answerLost);
  const client = clientOf(hotel.origin, { attemptHeaders: false, idempotencyHeader: "x-reference", deadlineMs: 500 });
  assertHas(await client.send(hotel.url, booking("12")), { state: "unknown" });
  assertHas(await client.check("a7"), { state: "unknown" });
  assert.deepEqual([hotel.rooms, hotel.trail().includes("FENCE")], [["12"], false]);
});

test("behind a layer that drops the token, the job is failed and stays so", async (t) => {
  const hotel = await openHotel(t, requestLost);
  hotel.rewrite = (call) => (delete call.headers["x-job-fence"], call);
  assertHas(await clientOf(hotel.origin).send(hotel.url, booking("12")), { state: "failed" });
  assert.ok(hotel.posts().length <= 4);
  for (const late of hotel.posts()) await late.deliver();
  assert.deepEqual(hotel.rooms, []);
});

async function behindProxy(t, ...faults) {
  const [hotel, layer] = [await openHotel(t, ...faults), new ResilientFetch(quick)];
  const pass = (request) => proxy(layer, request, hotel.origin + new URL(request.url).pathname);
  const origin = await listen(t, getRequestListener(pass, { overrideGlobalObjects: false }));
  return { hotel, origin, client: clientOf(origin), url: `${origin}/api/bookings` };
}

test("through proxy, a look-up that fails is no verdict, and one that succeeds names its request", async (t) => {
  const { hotel, origin, client, url } = await behindProxy(t, answerLost);
  await loseContact(Object.assign(hotel, { url }), client);
  const edit = await clientOf(origin).send(url, booking("14", { resume: true }));
  assertHas(edit, { state: "failed", reason: "key_conflict" });
  assertHas(await client.check("a7"), { state: "succeeded" });
  assert.deepEqual(hotel.rooms, ["12"]);
});

test("through proxy the page fences, and the layer revives no late copy", async (t) => {
  const { hotel, origin, client, url } = await behindProxy(t, requestLost);
  assertHas(await client.send(url, booking(SOLD_OUT)), { state: "failed", providerCode: "sold_out" });
  const late = await fetch(url, { ...booking("12"), headers: { "idempotency-key": "a7" } });
  assert.deepEqual([late.status, hotel.rooms], [428, []]);
  assertHas(await clientOf(origin).send(url, booking("14")), { state: "succeeded" });
  assert.deepEqual(hotel.rooms, ["14"]);
});

test("a queued write that was lost before a reload is sent again, unless it was added in doubt", async (t) => {
  for (const [init, state, rooms] of [
    [{}, "succeeded", ["12"]],
    [{ resume: true }, "unknown", []],
  ]) {
    const [hotel, store] = [await openHotel(t, ...(init.resume ? [] : [requestLost])), memoryStore()];
    const open = () =>
      new RecoveryQueue({ client: clientOf(hotel.origin), store, owner: null, backoff: { baseMs: 1, maxMs: 1 } });
    const [before, after] = [open(), open()];
    hotel.isDown = true;
    assertHas(await before.send(hotel.url, booking("12", { deadlineMs: 1000, ...init })), { state: "pending" });
    await before.stop();
    hotel.isDown = false;
    await sleep(50);
    await after.drain();
    await after.stop();
    assert.deepEqual([(await after.get("a7")).state, hotel.rooms], [state, rooms]);
  }
});
