// Calls that join before the answer share one request, and each keeps its own deadline, limits and way of reading.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { held } from "../queue/setup.mjs";
import { assertHas, assertOneOf, rejection, settles, until } from "../support/expect.mjs";
import { events, hang, ok, partly, quick, reply, reset, serve } from "../support/server.mjs";

const booking = { method: "POST", body: "room 1", jobId: "a" };
const chat = { ...booking, effect: "generate" };
const EVENTS = "data: one\n\ndata: two\n\ndata: three\n\n";
const waitASecond = reply(429, "", { "retry-after": "1" });

/** A client, and a server that holds its first request. */
async function setUp(t, ...later) {
  const first = held();
  const server = await serve(t, first, ...later);
  return { client: new ResilientFetch(quick), server, url: server.url, waiting: first.waiting, answer: first.release };
}

/** Starts the first call, and the rest once its request has arrived. Gives what each returned. */
async function join({ server }, calls) {
  const started = {};
  for (const [name, call] of Object.entries(calls)) {
    started[name] = call();
    started[name].catch?.(() => {});
    await until(() => server.calls.length);
  }
  // Nothing tells that a call has joined.
  await sleep(100);
  return started;
}

/** Runs `check` twice. Its `both` joins two named calls, as they are written and then the other way round. */
function inEitherOrder(title, check, ...later) {
  for (const [order, arrange] of Object.entries({ "in this order": "slice", reversed: "toReversed" })) {
    test(`${title}, ${order}`, async (t) => {
      const world = await setUp(t, ...later);
      const both = (calls) => join(world, Object.fromEntries(Object.entries(calls)[arrange]()));
      await settles(check({ ...world, both }), 20_000);
      assert.equal(world.server.calls.length, 1 + later.length);
    });
  }
}

/** Reads a stream in the background. `data` grows, and `ended` has the outcome and what the loop threw. */
function listen(stream) {
  const data = [];
  const loop = async () => {
    for await (const event of stream) data.push(event.data);
  };
  const ended = loop().then(
    () => stream.outcome,
    async (error) => ({ ...(await stream.outcome), error }),
  );
  return { data, ended };
}

inEitherOrder("a short deadline ends only its own call", async ({ client, url, both, answer }) => {
  const { hasty, patient } = await both({
    hasty: () => client.send(url, { ...booking, deadlineMs: 1000 }),
    patient: () => client.send(url, { ...booking, deadlineMs: 12_000 }),
  });
  const early = await hasty;
  await sleep(50);
  answer(ok);
  assertHas(await patient, { state: "succeeded" });
  assertHas(early, { state: "pending" });
  assertHas(client.job("a").getSnapshot(), { state: "succeeded" });
});

inEitherOrder(
  "a wait that outlasts one call's deadline is sat out by the other",
  async ({ client, url, both, answer }) => {
    const { hasty, patient } = await both({
      hasty: () => client.send(url, { ...booking, deadlineMs: 1000 }),
      patient: () => client.send(url, { ...booking, deadlineMs: 12_000 }),
    });
    answer(waitASecond);
    assert.deepEqual([(await patient).state, (await hasty).state], ["succeeded", "pending"]);
  },
  ok,
);

inEitherOrder("a short deadline cuts only its own body", async ({ client, url, both, answer, waiting }) => {
  const { hasty, patient } = await both({
    hasty: () => client.fetch(url, { jobId: "a", deadlineMs: 1500 }),
    patient: () => client.fetch(url, { jobId: "a", deadlineMs: 12_000 }),
  });
  const [[, response]] = waiting;
  answer(partly(200, "half, "));
  const whole = (await patient).text().catch(String);
  assertHas(await rejection((await hasty).text()), { name: "ResilientFetchError" });
  response.end("and the rest");
  assert.equal(await whole, "half, and the rest");
});

inEitherOrder("each call has its own maxBodyBytes", async ({ client, url, both, answer }) => {
  const { small, large } = await both({
    small: () => client.send(url, { jobId: "a", maxBodyBytes: 1000 }),
    large: () => client.send(url, { jobId: "a" }),
  });
  answer(reply(200, "x".repeat(300_000)));
  assertHas(await small, { state: "failed", reason: "too_large" });
  assertHas(await large, { state: "succeeded" });
  assert.equal((await (await large).response.text()).length, 300_000);
});

inEitherOrder("each stream has its own maxEventBytes", async ({ client, url, both, answer }) => {
  const { small, large } = await both({
    small: () => listen(client.stream(url, { ...chat, maxEventBytes: 1000 })),
    large: () => listen(client.stream(url, chat)),
  });
  answer(events(`data: one\n\ndata: ${"x".repeat(5000)}\n\n`));
  assertHas(await small.ended, { state: "failed", reason: "too_large" });
  assertHas(await large.ended, { state: "succeeded", error: undefined });
  assert.deepEqual(
    large.data.map(({ length }) => length),
    [3, 5000],
  );
});

inEitherOrder("each stream has its own isLastEvent", async ({ client, url, both, answer }) => {
  const endingAt = (last) => () => listen(client.stream(url, { ...chat, isLastEvent: ({ data }) => data === last }));
  const { brief, full } = await both({ brief: endingAt("one"), full: endingAt("three") });
  answer(events(EVENTS, hang));
  for (const { ended } of [brief, full]) assertHas(await ended, { state: "succeeded", error: undefined });
  assert.deepEqual([brief.data, full.data], [["one"], ["one", "two", "three"]]);
});

inEitherOrder(
  "send holds a stream whole while stream yields it live",
  async ({ client, url, both, answer, waiting }) => {
    const { sent, stream } = await both({
      sent: () => client.send(url, chat),
      stream: () => listen(client.stream(url, chat)),
    });
    const [[, response]] = waiting;
    answer(events("data: one\n\n", hang));
    await until(() => stream.data.length);
    response.end("data: two\n\n");
    assertHas(await stream.ended, { state: "succeeded", error: undefined });
    assert.deepEqual([stream.data, await (await sent).response.text()], [["one", "two"], "data: one\n\ndata: two\n\n"]);
  },
);

inEitherOrder("fetch gets a stream's bytes, and stream its events", async ({ client, url, both, answer }) => {
  const { fetched, stream } = await both({
    fetched: () => client.fetch(url, chat),
    stream: () => listen(client.stream(url, chat)),
  });
  answer(events(EVENTS));
  assert.equal(await (await fetched).text(), EVENTS);
  assertHas(await stream.ended, { state: "succeeded", error: undefined });
  assert.deepEqual(stream.data, ["one", "two", "three"]);
});

inEitherOrder("JSON is an answer for send, and no stream for stream", async ({ client, url, both, answer }) => {
  const { sent, stream } = await both({
    sent: () => client.send(url, { jobId: "a" }),
    stream: () => listen(client.stream(url, { jobId: "a" })),
  });
  answer(ok);
  assertHas(await stream.ended, { state: "failed", reason: "not_event_stream" });
  assertHas(await sent, { state: "succeeded" });
  assert.deepEqual(await (await sent).response.json(), { ok: true });
});

inEitherOrder(
  "fetch resolves at the headers while send waits for the body",
  async ({ client, url, both, answer, waiting }) => {
    const { fetched, sent } = await both({
      fetched: () => client.fetch(url, booking),
      sent: () => client.send(url, booking),
    });
    const [[, response]] = waiting;
    answer(partly(200, "half, "));
    const text = (await settles(fetched, 5000)).text();
    assert.equal(await Promise.race([sent, sleep(100, "waiting")]), "waiting");
    response.end("and the rest");
    assert.deepEqual([await text, await (await sent).response.text()], Array(2).fill("half, and the rest"));
  },
);

for (const [kind, init] of Object.entries({ read: { jobId: "a" }, generate: chat })) {
  inEitherOrder(
    `a ${kind} whose body is cut is no success for the send beside a fetch`,
    async ({ client, url, both, answer }) => {
      const { fetched, sent } = await both({
        fetched: () => client.fetch(url, { ...init, maxAttempts: 1 }),
        sent: () => client.send(url, { ...init, maxAttempts: 1 }),
      });
      answer(partly(200, '{"half":', reset));
      assertHas(await sent, { state: "failed" });
      await rejection(fetched.then((response) => response.text()));
    },
  );
}

for (const [kind, init] of Object.entries({ read: { jobId: "a" }, generate: chat })) {
  test(`a send that comes while a fetch's answer is being classified is no success if the ${kind} is cut`, async (t) => {
    const cuts = held();
    const server = await serve(t, partly(200, `"${"x".repeat(100_000)}`, cuts), reset);
    const client = new ResilientFetch({ maxAttempts: 1 });
    let sent;
    async function classify() {
      sent ??= client.send(server.url, init);
      await sleep(100);
    }
    const response = await client.fetch(server.url, { ...init, classify });
    await until(() => cuts.waiting.length);
    cuts.release(reset);
    await rejection(response.text());
    assertOneOf((await settles(sent)).state, ["failed", "pending"]);
  });
}

inEitherOrder("a stream that is left early does not end the other", async ({ client, url, both, answer, waiting }) => {
  const { leaver, stayer } = await both({
    leaver: () => client.stream(url, chat),
    stayer: () => listen(client.stream(url, chat)),
  });
  const [[, response]] = waiting;
  answer(events("data: one\n\n", hang));
  for await (const event of leaver) if (event.data === "one") break;
  response.end("data: two\n\n");
  assertHas(await stayer.ended, { state: "succeeded", error: undefined });
  assert.deepEqual(stayer.data, ["one", "two"]);
});

inEitherOrder("each call's callbacks run in its own async context", async ({ client, url, both, answer }) => {
  const [storage, seen] = [new AsyncLocalStorage(), new Set()];
  const call = (name) => () => {
    const note = (callback) => () => (seen.add(`${name}'s ${callback} in ${storage.getStore()}`), false);
    const callbacks = ["onStatus", "onAttempt", "onGiveUp", "isLastEvent"].map((key) => [key, note(key)]);
    return storage.run(name, () => listen(client.stream(url, { ...chat, ...Object.fromEntries(callbacks) })));
  };
  const { ann, bo } = await both({ ann: call("ann"), bo: call("bo") });
  answer(events("data: one\n\n", reset));
  await Promise.all([ann.ended, bo.ended]);
  assert.deepEqual(
    [...seen].filter((line) => !/^(\w+)'s \w+ in \1$/.test(line)),
    [],
  );
  for (const name of ["ann", "bo"]) {
    for (const key of ["onStatus", "onGiveUp", "isLastEvent"])
      assert.ok(seen.has(`${name}'s ${key} in ${name}`), `${name}'s ${key}`);
  }
});

function form() {
  const body = new FormData();
  body.append("photo", new Blob([new Uint8Array([0, 128, 255])]), "phòng.png");
  return body;
}
const BODIES = {
  text: () => "room 1",
  form,
  Blob: () => new Blob(["room 1"]),
  stream: () => new Blob(["room 1"]).stream(),
};

/** Each call encodes its form with a boundary of its own. */
function contentOf({ headers, body }) {
  const [type, boundary = "none"] = (headers["content-type"] ?? "").split("; boundary=");
  return [type, body.toString("latin1").split(boundary)];
}

for (const [kind, body] of Object.entries(BODIES)) {
  const init = (signal) => ({ ...booking, body: body(), duplex: "half", signal });

  test(`two calls in one tick with a ${kind} body share a request, and each can read the answer`, async (t) => {
    const { client, server, url, answer } = await setUp(t);
    const calls = [client.send(url, init()), client.send(url, init())];
    await join({ server }, { both: () => calls });
    answer(reply(201, "booked"));
    const texts = calls.map(async (call) => (await call).response.text());
    assert.deepEqual([await settles(Promise.all(texts)), server.calls.length], [["booked", "booked"], 1]);
  });

  for (const moment of ["flight", "backoff"]) {
    test(`when the first caller aborts in ${moment}, the second's ${kind} body is still sent whole`, async (t) => {
      const { client, server, url, answer } = await setUp(t, reply(201, "booked"));
      const controller = new AbortController();
      const { first, second } = await join(
        { server },
        {
          first: () => client.fetch(url, init(controller.signal)),
          second: () => client.send(url, init()),
        },
      );
      if (moment === "backoff") {
        answer(waitASecond);
        await until(() => client.job("a").getSnapshot().phase === "backoff");
      }
      controller.abort();
      assertHas(outcomeOf(await rejection(first)), { state: "pending" });
      answer(waitASecond);
      assertHas(await settles(second), { state: "succeeded", attempts: 2 });
      assertHas(client.job("a").getSnapshot(), { state: "succeeded" });
      const [refused, applied] = server.calls;
      assert.deepEqual(contentOf(applied), contentOf(refused));
      assert.ok(applied.at - refused.at >= 990, "the server's wait holds for the second caller too");
    });
  }
}

inEitherOrder(
  "when both callers abort, the request ends and its doubt stays",
  async ({ client, server, url, both }) => {
    const [one, other] = [new AbortController(), new AbortController()];
    const { early, late } = await both({
      early: () => client.send(url, { ...booking, signal: one.signal }),
      late: () => client.send(url, { ...booking, signal: other.signal }),
    });
    one.abort();
    assertHas(await early, { state: "pending" });
    other.abort();
    assertHas(await late, { state: "unknown" });
    await server.calls[0].closed;
    assertHas(await client.send(url, booking), { state: "unknown" });
  },
);

for (const [name, change] of Object.entries({
  "another body": { body: "room 2" },
  "another Range": { headers: { range: "bytes=0-1" } },
})) {
  test(`a write with ${name} is not sent beside the one that runs`, async (t) => {
    const { client, server, url, answer } = await setUp(t, ok);
    const { first, second } = await join(
      { server },
      {
        first: () => client.send(url, booking),
        second: () => client.send(url, { ...booking, ...change }),
      },
    );
    answer(ok);
    assertHas(await first, { state: "succeeded" });
    await settles(second);
    assert.equal(server.calls.length, 1);
  });
}

test("a write that comes after the other's stream has begun is not sent, and is no failure", async (t) => {
  const [server, client] = [await serve(t, events("data: one\n\n", hang)), new ResilientFetch(quick)];
  const first = listen(client.stream(server.url, booking));
  await until(() => first.data.length);
  assertOneOf((await client.send(server.url, { ...booking, deadlineMs: 500 })).state, ["pending", "succeeded"]);
  assert.equal(server.calls.length, 1);
});

test("reads with different Ranges each go alone, and those with the same share", async (t) => {
  const reads = held();
  const [server, client] = [await serve(t, reads), new ResilientFetch(quick)];
  const ranges = ["bytes=0-1", "bytes=2-3", undefined, "bytes=2-3"];
  const calls = ranges.map((range) => client.send(server.url, { jobId: "a", headers: range && { range } }));
  await until(() => reads.waiting.length >= 3);
  reads.release((call, response) => reply(call.headers.range ? 206 : 200, `${call.headers.range}`)(call, response));
  const texts = await settles(Promise.all(calls.map(async (call) => (await call).response.text())));
  assert.deepEqual([texts, server.calls.length], [ranges.map(String), 3]);
});
