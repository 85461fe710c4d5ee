import assert from "node:assert/strict";
import { test } from "node:test";
import { assertHas, rejection, until } from "../support/expect.mjs";
import { ok, reply, serve, withLookup } from "../support/server.mjs";
import { bodies, ended, openQueue, post } from "./setup.mjs";

const logins = (server) => server.calls.map(({ headers }) => headers.authorization);

test("credentials are asked for at each send and look-up, and never stored", async (t) => {
  const server = await serve(t, withLookup([reply(429), reply(500)], [ok]));
  let asked = 0;
  const { queue, store } = openQueue(t, { headers: async () => ({ Authorization: `secret-${++asked}` }) });
  assertHas(await queue.send(server.url, post("a", { lookup: "/{jobId}" })), { state: "succeeded" });
  assert.deepEqual(logins(server), ["secret-1", "secret-2", "secret-3"]);
  assert.doesNotMatch(JSON.stringify(await store.list()), /secret/);
});

test("add refuses a credential, and points to headers", async (t) => {
  const { queue, store } = openQueue(t);
  const url = "http://127.0.0.1/";
  const calls = [
    [url, { headers: { Authorization: "hunter2" } }],
    [url, { headers: new Headers({ cookie: "hunter2" }) }],
    [url, { headers: [["X-CSRF-Token", "hunter2"]] }],
    [new Request(url, { headers: { "x-api-key": "hunter2" } })],
    [`${url}?access_token=hunter2`],
    [`${url}?key=AIzahunter2`],
    [url, post("a", { lookup: "/{jobId}?api_key=hunter2" })],
  ];
  for (const call of calls) {
    const error = await rejection(queue.add(...call));
    assert.ok(error instanceof TypeError);
    assert.match(error.message, /is a credential.*"headers"/);
    assert.doesNotMatch(error.message, /hunter2/);
  }
  assert.deepEqual(await store.list(), []);
  assertHas(await queue.add(`${url}?key=theme&pageToken=2`), { state: "pending" });
});

test("a job is sent and listed only for its owner", async (t) => {
  const server = await serve(t, ok);
  let user = "ann";
  const { queue } = openQueue(t, { owner: () => user, headers: () => ({ authorization: user }) });
  const seen = [];
  await queue.add(server.url, post("same-id", { body: "ann's" }));
  queue.subscribe(({ removed }) => seen.push(removed));
  for (user of [undefined, "bo"]) {
    await queue.drain();
    assert.deepEqual([await queue.list(), await queue.get("same-id"), seen], [[], undefined, [true]]);
  }
  await queue.send(server.url, post("same-id", { body: "bo's" }));
  queue.start();
  await queue.list();
  user = "ann";
  await until(() => server.calls.length === 2);
  assert.deepEqual(
    [bodies(server), logins(server)],
    [
      ["bo's", "ann's"],
      ["bo", "ann"],
    ],
  );
});

test("a login that changes while the token is fetched, or between attempts, sends nothing", async (t) => {
  for (const switchAt of [1, 2]) {
    const server = await serve(t, reply(429), ok);
    let [user, asked] = ["ann", 0];
    const headers = async () => ({ authorization: ++asked === switchAt ? (user = "bo") : user });
    const { queue } = openQueue(t, { owner: async () => user, headers });
    assertHas(await queue.send(server.url, post("a")), { state: "pending", attempts: switchAt - 1 });
    user = "ann";
    queue.start();
    assertHas(await ended(queue, "a"), { state: "succeeded" });
    assert.deepEqual(logins(server), ["ann", "ann"]);
  }
});

test("a 401 pauses the queue until resume, and spends no job", async (t) => {
  let token = "old";
  const server = await serve(t, (call, response) =>
    reply(call.headers.authorization === "new" ? 200 : 401)(call, response),
  );
  const { queue, gaveUp } = openQueue(t, { concurrency: 1, headers: () => ({ authorization: token }) });
  for (const id of ["a", "b"]) await queue.add(server.url, post(id));
  assertHas(await queue.drain(), { paused: true, pending: 2 });
  assertHas(await queue.send(server.url, post("c")), { state: "pending", reason: "auth", next: "sign_in" });
  await queue.drain();
  assert.deepEqual([bodies(server), gaveUp, queue.paused], [["a"], [], true]);
  token = "new";
  queue.resume();
  assertHas(await queue.get("a"), { next: "wait", reason: undefined });
  await until(async () => (await queue.drain()).pending === 0);
  assert.deepEqual(
    (await queue.list()).map(({ state }) => state),
    Array(3).fill("succeeded"),
  );
});

test("headers that throw or hang put the job off, with no doubt", async (t) => {
  const server = await serve(t, reply(429), ok);
  const script = [
    () => Promise.reject(new Error("no token")),
    () => new Promise(() => {}),
    () => ({}),
    () => new Promise(() => {}),
  ];
  const { queue, errors } = openQueue(t, { headers: () => script.shift()?.() });
  await queue.add(server.url, post("a", { deadlineMs: 1000 }));
  queue.start();
  assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 2 });
  assert.deepEqual([errors[0].code, errors[0].cause.message], ["callback", "no token"]);
});
