// One queue on a server, which many users call at once.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore } from "resilient-fetch/queue";
import { assertHas, until } from "../support/expect.mjs";
import { ok, reply, serve } from "../support/server.mjs";
import { bodies, held, openQueue, post } from "./setup.mjs";

const users = new AsyncLocalStorage();
const as = (user, work) => users.run(user, work);
const headers = () => ({ authorization: users.getStore() });
const ids = (jobs) => jobs.map(({ jobId }) => jobId);
const sentAs = (server) => server.calls.map((call) => `${call.body} as ${call.headers.authorization}`).toSorted();

let asked = 0;
const OWNERS = {
  "that answers at once": () => users.getStore(),
  "whose answers overtake each other": () => sleep(asked++ % 3).then(() => users.getStore()),
};

for (const [kind, owner] of Object.entries(OWNERS)) {
  test(`with an owner ${kind}, each user sees and sends their own jobs`, async (t) => {
    const server = await serve(t, (call, response) =>
      reply(server.calls.filter(({ body }) => `${body}` === `${call.body}`).length > 1 ? 200 : 429)(call, response),
    );
    const { queue, errors } = openQueue(t, { owner, headers, client: { cooldown: false, retryBudget: false } });
    const names = ["ann", "bo", "cy"];
    const seen = { ann: [], bo: [], cy: [] };
    const each = (work) => Promise.all(names.map((name) => as(name, () => work(name))));
    await each((name) => t.after(queue.subscribe((status) => seen[name].push(status))));

    const outcomes = await each((name) => queue.send(server.url, post(name, { slot: "draft" })));
    for (const outcome of outcomes) assertHas(outcome, { state: "succeeded", attempts: 2 });
    assert.deepEqual((await each(queue.list)).map(ids), [["ann"], ["bo"], ["cy"]]);
    assert.deepEqual(
      sentAs(server),
      names.flatMap((name) => Array(2).fill(`${name} as ${name}`)),
    );
    assert.equal(await as("bo", () => queue.get("ann")), undefined);
    for (const name of names) {
      assert.deepEqual([...new Set(seen[name].map(({ jobId, removed }) => removed ?? jobId))], [name]);
      assert.equal(seen[name].at(-1).state, "succeeded");
    }
    assert.deepEqual(errors, []);
  });

  test(`with an owner ${kind}, drain and start serve the user who calls them`, async (t) => {
    const server = await serve(t, ok);
    const store = memoryStore();
    const [{ queue }, other] = [0, 1].map(() => openQueue(t, { owner, headers, store }));
    for (const name of ["ann", "bo", "cy"]) await as(name, () => queue.add(server.url, post(name)));
    assertHas(await queue.drain(), { pending: 0 });
    assertHas(await as("ann", queue.drain), { pending: 0 });
    assert.deepEqual(bodies(server), ["ann"]);

    as("bo", queue.start);
    await as("cy", queue.list);
    await as("bo", () => other.queue.add(server.url, post("bo again")));
    await until(() => server.calls.length === 3);
    await queue.stop();
    assert.deepEqual(sentAs(server), ["ann as ann", "bo again as bo", "bo as bo"]);
  });

  test(`with an owner ${kind}, each user reads and ends only their own pause`, async (t) => {
    const server = await serve(t, reply(401), ok);
    const { queue } = openQueue(t, { owner, headers });
    const pauses = () => Promise.all(["cy", "ann"].map((name) => as(name, queue.isPaused)));
    await as("ann", () => queue.send(server.url, post("a")));
    as("cy", queue.resume);
    assert.deepEqual(await pauses(), [false, true]);
    assertHas(await as("ann", queue.drain), { paused: true, pending: 1 });
    assert.deepEqual([server.calls.length, as("ann", () => queue.paused)], [1, true]);

    await sleep(5);
    asked = 2;
    as("ann", queue.resume);
    const draining = as("ann", queue.drain);
    assert.equal(
      as("ann", () => queue.paused),
      false,
    );
    assertHas(await draining, { paused: false, pending: 0 });
    assert.deepEqual(await pauses(), [false, false]);
  });
}

test("one user's 401, full queue or slow job holds up no other", async (t) => {
  const slow = held();
  const answers = { ann: reply(401), bo: slow, cy: ok };
  const server = await serve(t, (call, response) => answers[call.headers.authorization](call, response));
  const { queue } = openQueue(t, { owner: () => users.getStore(), headers, concurrency: 1, maxJobs: 1 });
  for (const name in answers) await as(name, () => queue.add(server.url, post("same-id")));
  assertHas(await as("ann", queue.drain), { paused: true, pending: 1 });
  const draining = as("bo", queue.drain);
  await until(() => slow.waiting.length === 1);

  as("cy", queue.resume);
  assertHas(await as("cy", queue.drain), { paused: false, pending: 0 });
  assert.deepEqual([as("ann", () => queue.paused), as("cy", () => queue.paused)], [true, false]);
  slow.release(ok);
  assertHas(await draining, { paused: false, pending: 0 });
});

test("a user's jobs are still there after a thousand others have called", async (t) => {
  const server = await serve(t, ok);
  const { queue } = openQueue(t, { owner: () => users.getStore(), headers });
  await as("ann", () => queue.add(server.url, post("a")));
  for (let user = 0; user < 1000; user++) assert.deepEqual(await as(user, queue.list), []);
  await as("ann", queue.drain);
  assert.deepEqual(sentAs(server), ["a as ann"]);
});
