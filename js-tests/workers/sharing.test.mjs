// One client at module scope, shared by requests that may vanish at any moment.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/expect.mjs";
import { after, hang, ok, reply, reset, serve } from "../support/server.mjs";
import { heapOf, rawRequest, startWorker } from "./harness.mjs";

const start = (t, origin, options, shared) =>
  startWorker(
    t,
    `const client = new ResilientFetch(${JSON.stringify(options)});
    export default { async fetch(request) {
      const { pathname, searchParams } = new URL(request.url);
      if (pathname === "/stats") return Response.json(client.stats());
      const body = request.method === "POST" ? await request.text() : undefined;
      const jobId = searchParams.get("id") ?? undefined;
      const outcome = await client.send("${origin.url}" + pathname, { method: request.method, body, jobId });
      return Response.json({ state: outcome.state, reason: outcome.reason, body: await outcome.response?.text() });
    } };`,
    {},
    shared,
  );
const json = async (url, init) => (await fetch(url, init)).json();
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

test("200 requests share 5 slots while 50 of them disconnect", async (t) => {
  let [open, most, held] = [0, 0, []];
  const origin = await serve(t, (call, response) => {
    if (call.url === "/leaves") return;
    most = Math.max(most, ++open);
    const answer = after(10, () => (open--, ok(call, response)));
    if (held) held.push(answer);
    else answer();
  });
  const { url } = await start(t, origin, { maxConcurrent: 5 });
  // Two of those that leave hold a slot, and the other 48 are spread through the line.
  const leavers = await times(2, () => rawRequest(`${url}/leaves`));
  await until(() => origin.calls.length === 2);
  const stayers = [];
  for (let index = 0; index < 150; index++) {
    stayers.push(json(`${url}/stays`));
    if (index >= 6 && index % 3 === 0) leavers.push(await rawRequest(`${url}/leaves`));
  }
  await until(async () => (await json(`${url}/stats`)).calls === 200);
  assert.equal(leavers.length, 50);
  for (const { vanish } of leavers) vanish();
  for (const answer of held.splice(0)) answer();
  held = undefined;

  assert.equal((await Promise.all(stayers)).filter(({ state }) => state === "succeeded").length, 150);
  assert.ok(most <= 5, `${most} at once`);
});

test("one slot, 20 requests, and the holder disconnects: all the others finish", async (t) => {
  const origin = await serve(t, hang, ok);
  const { url } = await start(t, origin, { maxConcurrent: 1, deadlineMs: 20_000 });
  const holder = await rawRequest(url);
  await until(() => origin.calls.length === 1);
  const others = times(19, () => json(url));
  await until(async () => (await json(`${url}/stats`)).waiting === 19);
  assert.equal(origin.calls.length, 1);
  holder.vanish();
  const vanishedAt = performance.now();
  assert.deepEqual(new Set((await others).map(({ state }) => state)), new Set(["succeeded"]));
  t.diagnostic(`the slot came back after ${Math.round(origin.calls[1].at - vanishedAt)} ms`);
  const { inFlight, waiting } = await json(`${url}/stats`);
  assert.deepEqual([inFlight, waiting], [0, 0]);
});

test("overlapping calls with one jobId share no I/O and never book twice", async (t) => {
  const origin = await serve(t, (call, response) => {
    const answer = { "/book": reply(201, "booked"), "/read": reply(200, "rooms"), "/lost": reset, "/gone": hang };
    after(100, answer[call.url])(call, response);
  });
  const { url } = await start(t, origin, {});
  const post = { method: "POST", body: "room 1" };
  const count = (path) => origin.calls.filter((call) => call.url === path).length;
  const distinct = (results, field) => [...new Set(results.map((result) => result[field]))];

  const booked = await times(10, () => json(`${url}/book?id=a`, post));
  assert.deepEqual([distinct(booked, "state"), count("/book")], [["succeeded"], 1]);
  assert.equal(booked.filter(({ body }) => body === "booked").length, 1);

  const read = await times(10, () => json(`${url}/read?id=b`));
  assert.deepEqual([distinct(read, "body"), count("/read")], [["rooms"], 10]);

  const lost = await times(10, () => json(`${url}/lost?id=c`, post));
  assert.deepEqual([distinct(lost, "state"), count("/lost")], [["unknown"], 1]);

  const first = await rawRequest(`${url}/gone?id=d`, post);
  await until(() => count("/gone") === 1);
  const second = json(`${url}/gone?id=d`, post);
  first.vanish();
  assert.deepEqual([(await second).state, count("/gone")], ["unknown", 1]);
});

test("1,000 abandoned calls with 100 KB bodies leave memory bounded", async (t) => {
  const origin = await serve(t, (call) => delete call.body);
  const { url, miniflare } = await start(t, origin, {}, { inspectorPort: 0 });
  const abandon = async (count, whileHeld) => {
    const wanted = origin.calls.length + count;
    const calls = await times(count, () => rawRequest(url, { method: "POST", body: "x".repeat(100_000) }));
    await until(() => origin.calls.length === wanted);
    const result = await whileHeld?.();
    for (const { vanish } of calls) vanish();
    await Promise.all(origin.calls.map((call) => call.closed));
    return result;
  };
  const before = await heapOf(miniflare);
  const held = (await abandon(100, () => heapOf(miniflare))) - before;
  for (let round = 0; round < 9; round++) await abandon(100);
  const left = (await heapOf(miniflare)) - before;
  t.diagnostic(
    `100 live calls hold ${(held / 1e6).toFixed(1)} MB; 1,000 abandoned ones left ${(left / 1e6).toFixed(1)} MB`,
  );
  assert.ok(held > 9e6, "the measurement sees bodies");
  assert.ok(left < 10e6, `${left} bytes are left of 100 MB`);
});
