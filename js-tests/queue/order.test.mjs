// Which jobs may overtake which, and what a job keeps beside its request.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertHas, until } from "../support/expect.mjs";
import { seeded } from "../support/random.mjs";
import { ok, reply, reset, serve } from "../support/server.mjs";
import { afterCrash, bodies, ended, openQueue, post, skipTime } from "./setup.mjs";

const busy = reply(503, "", { "retry-after": "0.05" });
const states = async (queue) => (await queue.list()).map(({ jobId, state }) => `${jobId} ${state}`).toSorted();

test("publish does not overtake create, however the two are given to the queue", async (t) => {
  for (const how of ["add", "send"]) {
    const server = await serve(t, busy, ok);
    const { queue } = openQueue(t, { client: { cooldown: false } });
    if (how === "add") queue.start();
    const calls = [
      queue[how](`${server.url}/posts`, post("create")),
      queue[how](`${server.url}/posts/7/publish`, post("publish")),
    ];
    assert.equal((await Promise.all(calls))[1].state, how === "add" ? "pending" : "succeeded");
    assert.equal((await ended(queue, "publish")).state, "succeeded");
    assert.deepEqual(bodies(server), ["create", "create", "publish"]);
  }
});

test("a write waits only for the same resource", async (t) => {
  const other = await serve(t, ok);
  for (const [first, second, waits, init] of [
    ["POST /posts", "POST /posts/7/publish", true],
    ["PUT /posts/7/title", "DELETE /posts/7", true],
    ["POST /posts/7", "PATCH /posts/7/?v=2", true],
    ["PUT /posts/7", "POST /posts/7", true],
    ["POST /posts", "POST /posts", false],
    ["PUT /posts/7", "PUT /posts/70", false],
    ["POST /posts", "GET /posts/7", false],
    ["GET /posts", "PUT /posts/7", false],
    ["POST /posts", `PUT ${other.url}/posts/7`, false],
    ["POST /posts", "POST /posts/7/summary", false, { effect: "generate" }],
    ["POST /posts", "PUT /posts/7", false, { group: null }],
  ]) {
    const [server, { queue }] = [
      await serve(t, reply(429, "", { "retry-after": "600" }), ok),
      openQueue(t, { client: { cooldown: false } }),
    ];
    const send = (line, more) =>
      queue.send(new URL(line.split(" ")[1], server.url), { method: line.split(" ")[0], ...more });
    await send(first);
    assert.equal((await send(second, init)).attempts, waits ? 0 : 1, `${first}, ${second}`);
  }
});

test("a send knows of another queue's earlier job, and of its end", async (t) => {
  const server = await serve(t, ok);
  const { queue, store } = openQueue(t);
  const { queue: other } = openQueue(t, { store });
  await other.send(`${server.url}/warm`, post("warm"));
  await queue.add(`${server.url}/posts`, post("create"));
  assert.equal((await other.send(`${server.url}/posts/7`, post("edit"))).state, "pending");
  await queue.drain();
  assert.equal((await other.send(`${server.url}/posts/7/publish`, post("publish"))).state, "succeeded");
  assert.deepEqual(bodies(server), ["warm", "create", "edit", "publish"]);
});

test("a group waits behind a failed or unknown job until it is retried or dismissed", async (t) => {
  for (const [answer, release, sent] of [
    [reply(400), (queue) => queue.retry("a"), "a x a b c"],
    [reply(400), (queue) => queue.dismiss("a"), "a x b c"],
    [reset, (queue) => queue.retry("a", { force: true }), "a x a b c"],
  ]) {
    const server = await serve(t, answer, ok);
    const { queue, store } = openQueue(t, { concurrency: 1 });
    for (const id of "abc") await queue.add(`${server.url}/${id}`, post(id, { group: "đơn" }));
    await queue.add(`${server.url}/x`, post("x", { group: "đàn" }));
    assert.equal((await queue.drain()).pending, 2);
    await release(queue);
    assert.equal((await openQueue(t, { store: await afterCrash(store) }).queue.drain()).pending, 0);
    assert.equal(bodies(server).join(" "), sent);
  }
});

test("a cancelled or merely accepted job holds nothing, a polled one does, and a held one expires", async (t) => {
  const server = await serve(t, (call, response) =>
    reply(202, "", { location: "/job", "retry-after": "600" })(call, response),
  );
  const { queue } = openQueue(t, { maxAgeMs: 60_000 });
  const add = (id, init) => queue.add(`${server.url}/${id}`, post(id, { group: "g", ...init }));
  for (const [id, init] of [["a"], ["b"], ["c", { poll: true }], ["d"]]) await add(id, init);
  await queue.cancel("a");
  await queue.drain();
  assert.deepEqual(bodies(server), ["b", "c"]);
  skipTime(t, 61_000);
  await queue.drain();
  assertHas(await queue.get("d"), { state: "failed", reason: "expired", attempts: 0 });
});

test("two owners' groups never meet", async (t) => {
  let owner = "ann";
  const [server, { queue }] = [await serve(t, reply(400), ok), openQueue(t, { owner: () => owner })];
  await queue.send(server.url, post("a", { group: "g" }));
  owner = "bo";
  assert.equal((await queue.send(server.url, post("b", { group: "g" }))).state, "succeeded");
});

test("drawn jobs on two queues keep every order, and all finish", async (t) => {
  const paths = ["/a", "/a/1", "/a/1/x", "/a/2", "/b", "/b/1"];
  const isUnder = (path, above) => path.startsWith(`${above}/`);
  const meet = (a, b) =>
    isUnder(a.path, b.path) ||
    isUnder(b.path, a.path) ||
    (a.path === b.path && (a.method !== "POST" || b.method !== "POST"));
  for (let seed = 1; seed <= 5; seed++) {
    const random = seeded(seed);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const jobs = Array.from({ length: 40 }, () => ({
      path: pick(paths),
      method: pick(["POST", "PUT"]),
      group: pick([undefined, undefined, "g", "h", null]),
    }));
    const [applied, early] = [new Set(), []];
    async function fetch(_, { body }) {
      const [index, isRefused] = [Number(Buffer.from(body)), random() < 0.2];
      const job = jobs[index];
      const holds = (other, at) =>
        at < index && !applied.has(at) && (meet(job, other) || (job.group && job.group === other.group));
      if (job.group !== null && jobs.some(holds)) early.push(index);
      await sleep(random() * 4);
      if (!isRefused) applied.add(index);
      return new Response(null, { status: isRefused ? 429 : 204 });
    }
    const client = { fetch, maxAttempts: 1, cooldown: false };
    const { queue, store } = openQueue(t, { client });
    for (const started of [queue, openQueue(t, { client, store }).queue]) started.start();
    for (const [index, { path, ...init }] of jobs.entries())
      await queue.add(`http://127.0.0.1${path}`, { ...init, body: `${index}` });
    await until(() => applied.size === jobs.length);
    assert.deepEqual(early, [], `seed ${seed}`);
  }
});

test("a label is stored with its job, and one that cannot be is a TypeError", async (t) => {
  const { queue, store } = openQueue(t);
  const label = { line: 7, tags: ["é"] };
  const added = await queue.add("http://127.0.0.1/", post("a", { label }));
  label.line = 8;
  for (const status of [added, await openQueue(t, { store }).queue.get("a")]) {
    assert.deepEqual(status.label, { line: 7, tags: ["é"] });
    assert.ok(Object.isFrozen(status.label.tags));
  }
  await queue.add("http://127.0.0.1/", post("b", { label: "x".repeat(1022) }));
  for (const init of [
    { label: "x".repeat(1023) },
    { label: "é".repeat(600) },
    { label: () => 1 },
    { label: 1n },
    { group: "" },
    { group: 7 },
  ]) {
    await assert.rejects(queue.add("http://127.0.0.1/", post("c", init)), {
      name: "TypeError",
      message: new RegExp(Object.keys(init)[0]),
    });
  }
  assert.deepEqual(await states(queue), ["a pending", "b pending"]);
});

test("with keepResponses, a success and its response are one write", async (t) => {
  const headers = { "set-cookie": "s=secret", "x-auth-token": "secret", location: "/a?sig=secret", etag: '"1"' };
  const server = await serve(t, reply(201, { room: 7 }, headers));
  const { queue, store } = openQueue(t, { keepResponses: true });
  const { swap } = store;
  let crashed;
  store.swap = async (...write) => {
    const wrote = await swap(...write);
    if (write[2]?.record.includes('"stage":"succeeded"')) crashed ??= await afterCrash(store);
    return wrote;
  };
  assert.deepEqual(await (await queue.send(server.url, post("a"))).response.json(), { room: 7 });
  const { queue: reloaded } = openQueue(t, { store: crashed });
  for (const response of [await reloaded.response("a"), await reloaded.response("a")]) {
    assert.deepEqual([response.status, response.headers.get("etag"), await response.json()], [201, '"1"', { room: 7 }]);
  }
  assert.doesNotMatch(JSON.stringify(await crashed.list()), /secret/);
  await reloaded.dismiss("a");
  assert.equal(await reloaded.response("a"), undefined);
});

test("no response is kept without the option, past the limit, for a failure or for another owner", async (t) => {
  let owner = "ann";
  const server = await serve(t, ok, reply(200, "x".repeat(101)), reply(400, "No."), reply(204));
  const [plain, keeping] = [{}, { keepResponses: true, maxRequestBytes: 100, owner: () => owner }].map(
    (it) => openQueue(t, it).queue,
  );
  for (const [queue, id, state] of [
    [plain, "a", "succeeded"],
    [keeping, "b", "succeeded"],
    [keeping, "c", "failed"],
  ]) {
    assert.equal((await queue.send(server.url, post(id))).state, state);
    assert.equal(await queue.response(id), undefined);
  }
  await keeping.send(server.url, post("d"));
  assert.equal((await keeping.response("d")).status, 204);
  owner = "bo";
  assert.equal(await keeping.response("d"), undefined);
});
