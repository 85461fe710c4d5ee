// The queue under its client's login: tokens that expire, and doubt that outlives both them and the page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { assertHas, rejection, until } from "../support/expect.mjs";
import { ok, reply, reset, serve, withLookup } from "../support/server.mjs";
import { afterCrash, bodies, ended, methods, openQueue, post } from "./setup.mjs";

const url = "http://127.0.0.1/";
const tokens = (server) => server.calls.map(({ headers }) => headers["private-token"]);

/** A user whose token is `old` until it is refreshed, and the options that say so. */
function signIn(renew = () => "new") {
  const session = { user: "ann", token: "old", refreshes: 0 };
  session.options = {
    owner: () => session.user,
    headers: () => ({ "private-token": session.token }),
    async refresh() {
      session.refreshes++;
      session.token = await renew();
    },
  };
  return session;
}

const needsNewToken = (handler) => (call, response) =>
  (call.headers["private-token"] === "new" ? handler : reply(401))(call, response);

/** A queue that has no login of its own. */
const openUnder = (t, client, options) => openQueue(t, { client, owner: undefined, ...options });

test("the queue takes owner and headers from its client, and stores no token", async (t) => {
  const [server, session] = [await serve(t, ok), signIn()];
  const { queue, store } = openUnder(t, session.options);
  await queue.add(server.url, post("a", { headers: { "Stripe-Account": "acct_1" } }));
  const [{ record }] = await store.list();
  assertHas(JSON.parse(record), { owner: "ann" });
  assert.deepEqual(Object.keys(JSON.parse(record).request.headers).toSorted(), ["content-type", "stripe-account"]);

  session.user = "bo";
  assert.deepEqual([(await queue.drain()).pending, server.calls.length], [0, 0]);
  Object.assign(session, { user: "ann", token: "later" });
  await queue.drain();
  assertHas(server.calls[0].headers, { "private-token": "later", "stripe-account": "acct_1" });
});

test("a client's fixed headers are sent and not stored, whatever their names", async (t) => {
  const server = await serve(t, reply(400));
  const { queue, store } = openQueue(t, { client: { headers: { "x-door": "hunter2" } } });
  await queue.send(server.url, post("a"));
  assert.equal(server.calls[0].headers["x-door"], "hunter2");
  assert.doesNotMatch(JSON.stringify([await store.list(), await queue.list()]), /hunter2/);
});

test("the queue's own login stands in for the client's", async (t) => {
  const [server, own, clients] = [await serve(t, needsNewToken(ok)), signIn(), signIn()];
  const client = { ...clients.options, owner: () => "bo", headers: () => ({ "x-door": "bo" }) };
  const { queue, store } = openQueue(t, { client, ...own.options });
  assertHas(await queue.send(server.url, post("a")), { state: "succeeded" });
  assert.deepEqual([own.refreshes, clients.refreshes, server.calls[1].headers["x-door"]], [1, 0, undefined]);
  assertHas(JSON.parse((await store.list())[0].record), { owner: "ann" });
});

test("one of the two must say who is signed in", () => {
  const open = (options) => new RecoveryQueue({ client: new ResilientFetch(options), store: memoryStore() });
  assert.throws(() => open({}), { name: "TypeError", message: /"owner"/ });
  assert.equal(open({ owner: null }).paused, false);
});

test("add refuses credentials by the client's rule, and by both lists of names", async (t) => {
  const { queue, store } = openQueue(t, { client: { credentialNames: ["X-Door"] }, credentialNames: ["pin"] });
  for (const call of [
    [`${url}?accessToken=hunter2`],
    [`${url}?x_door=hunter2`],
    [`${url}?PIN=hunter2`],
    [url, { headers: { "Private-Token": "hunter2" } }],
    [url, { headers: { "x-door": "hunter2" } }],
    [url, post("a", { lookup: "/{jobId}?pin=hunter2" })],
  ]) {
    assert.match(`${await rejection(queue.add(...call))}`, /^TypeError: (?!.*hunter2).*is a credential/);
  }
  assert.deepEqual(await store.list(), []);
});

test("jobs that meet a 401 share one refresh, spend no attempt and do not pause", async (t) => {
  const [server, session] = [await serve(t, needsNewToken(ok)), signIn(() => sleep(50, "new"))];
  const { queue } = openUnder(t, session.options, { concurrency: 8 });
  for (let job = 0; job < 20; job++) await queue.add(server.url, post(`${job}`));
  assertHas(await queue.drain(), { pending: 0, paused: false });
  for (const status of await queue.list()) assertHas(status, { state: "succeeded", attempts: 1 });
  assert.equal(session.refreshes, 1);
});

const VAIN_REFRESHES = {
  throws: () => Promise.reject(new Error("signed out")),
  "gives a token that is refused too": () => "bad",
};

for (const [name, renew] of Object.entries(VAIN_REFRESHES)) {
  test(`after one refresh that ${name}, the queue pauses and keeps its jobs`, async (t) => {
    const [server, session] = [await serve(t, needsNewToken(ok)), signIn(renew)];
    const { queue, gaveUp } = openUnder(t, session.options, { concurrency: 1 });
    for (const id of ["a", "b"]) await queue.add(server.url, post(id, { deadlineMs: 1000 }));
    assertHas(await queue.drain(), { pending: 2, paused: true });
    await queue.drain();
    assertHas(await queue.get("a"), { state: "pending", reason: "auth", next: "sign_in" });
    assert.deepEqual([session.refreshes, gaveUp, bodies(server).includes("b")], [1, [], false]);

    session.token = "new";
    queue.start();
    for (const id of ["a", "b"]) assertHas(await ended(queue, id), { state: "succeeded" });
  });
}

test("a page that leaves during a refresh leaves no doubt", async (t) => {
  const [server, session] = [await serve(t, needsNewToken(ok)), signIn(() => new Promise(() => {}))];
  const first = openUnder(t, session.options);
  await first.queue.add(server.url, post("a"));
  first.queue.start();
  await until(async () => session.refreshes && (await first.queue.get("a")).phase !== "sending");
  const store = await afterCrash(first.store);
  await first.queue.stop();
  assert.equal(first.queue.paused, false);

  session.token = "new";
  const { queue } = openUnder(t, session.options, { store });
  await queue.drain();
  assertHas(await queue.get("a"), { state: "succeeded" });
});

test("headers that throw in a later round put no doubt on a job that was only refused", async (t) => {
  const server = await serve(t, reply(429), ok);
  let isLocked = false;
  const headers = () => (isLocked ? Promise.reject(new Error("no token")) : {});
  const { queue, errors } = openQueue(t, { headers, client: { maxAttempts: 1 } });
  await queue.send(server.url, post("a"));
  isLocked = true;
  queue.start();
  await until(() => errors.length);
  isLocked = false;
  assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 2 });
});

test("a user who signs in during a refresh is not sent another's job", async (t) => {
  const server = await serve(t, needsNewToken(ok));
  const session = signIn(() => {
    session.user = "bo";
    return "new";
  });
  const { queue } = openUnder(t, session.options);
  assertHas(await queue.send(server.url, post("a")), { state: "pending" });
  assert.deepEqual([tokens(server), queue.paused], [["old"], false]);
});

test("a look-up that gets a 401 is made again after a refresh", async (t) => {
  const [server, session] = [await serve(t, withLookup([reset], [needsNewToken(ok)])), signIn()];
  const { queue } = openUnder(t, session.options);
  assertHas(await queue.send(server.url, post("a", { lookup: "/{jobId}" })), { state: "succeeded" });
  assert.deepEqual(
    [methods(server), tokens(server)],
    [
      ["POST", "GET", "GET"],
      ["old", "old", "new"],
    ],
  );
});

test("with no refresh it leaves the job pending and in doubt, and pauses the queue", async (t) => {
  const [server, session] = [await serve(t, withLookup([reset], [needsNewToken(ok)])), signIn()];
  const { queue, gaveUp } = openUnder(t, { ...session.options, refresh: undefined });
  const outcome = await queue.send(server.url, post("a", { lookup: "/{jobId}" }));
  assertHas(outcome, { state: "pending", reason: "auth", next: "sign_in" });
  assert.deepEqual([queue.paused, gaveUp], [true, []]);

  session.token = "new";
  queue.start();
  assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 1 });
  assert.deepEqual(methods(server), ["POST", "GET", "GET"]);
});

/** The job's state once the page has been reloaded, and its queue drained. */
async function afterReload(t, { store }, client, jobId) {
  const { queue } = openUnder(t, client, { store: await afterCrash(store) });
  await queue.drain();
  return (await queue.get(jobId)).state;
}

for (const jobId of ["chosen", undefined]) {
  test(`doubt about a ${jobId ?? "generated"} id is stored, after a new token and 3,000 other calls`, async (t) => {
    const [server, session] = [await serve(t, reset, ok), signIn()];
    const first = openUnder(t, session.options);
    const lost = await first.client.send(server.url, { method: "POST", body: "room 1", jobId });
    assertHas(lost, { state: "unknown" });
    session.token = "new";
    const fetch = async () => new Response("");
    for (let call = 0; call < 3000; call++) await first.client.send(url, post(`other-${call}`, { fetch }));
    await first.queue.add(server.url, post(lost.jobId, { body: "room 1" }));
    assert.deepEqual(
      [await afterReload(t, first, session.options, lost.jobId), bodies(server)],
      ["unknown", ["room 1"]],
    );
  });
}

test("so is doubt about a call that carried its own token", async (t) => {
  const server = await serve(t, reset, ok);
  const first = openQueue(t);
  await first.client.send(`${server.url}/?accessToken=old`, post("a", { headers: { authorization: "old" } }));
  await first.queue.add(`${server.url}/`, post("a"));
  assert.deepEqual([await afterReload(t, first, { owner: null }, "a"), bodies(server)], ["unknown", ["a"]]);
});

test("and doubt that came after the job was first added", async (t) => {
  const [server, session] = [await serve(t, reset, ok), signIn()];
  const first = openUnder(t, session.options);
  await first.queue.add(server.url, post("a"));
  await first.client.send(server.url, post("a"));
  await first.queue.add(server.url, post("a"));
  assert.deepEqual([await afterReload(t, first, session.options, "a"), bodies(server)], ["unknown", ["a"]]);
});

test("another owner's or account's doubt is not inherited", async (t) => {
  for (const [user, account] of [
    ["bo", "acct_1"],
    ["ann", "acct_2"],
  ]) {
    const [server, session] = [await serve(t, reset, ok), signIn()];
    const { queue, client } = openUnder(t, session.options);
    await client.send(server.url, post("a", { headers: { "stripe-account": "acct_1" } }));
    session.user = user;
    assertHas(await queue.send(server.url, post("a", { headers: { "stripe-account": account } })), {
      state: "succeeded",
    });
  }
});

test("nor is that of another owner's stored job, where only the queue knows the owners", async (t) => {
  const server = await serve(t, reset, ok);
  let user = "ann";
  const { queue } = openQueue(t, { owner: () => user });
  assertHas(await queue.send(server.url, post("a")), { state: "unknown" });
  for (user of ["bo", "cy"]) assertHas(await queue.send(server.url, post("a")), { state: "succeeded" });
  assert.deepEqual(bodies(server), ["a", "a", "a"]);
});

test("a write that has just succeeded is not sent again for being queued", async (t) => {
  const [server, session] = [await serve(t, ok), signIn()];
  const { queue, client } = openUnder(t, session.options);
  await client.send(server.url, post("a"));
  assertHas(await queue.send(server.url, post("a")), { state: "succeeded" });
  assert.deepEqual(bodies(server), ["a"]);
});

test("a client's owner may take 1.3 s", async (t) => {
  const server = await serve(t, ok);
  const { queue } = openUnder(t, { owner: () => sleep(1300, "ann", { ref: false }) });
  assertHas(await queue.send(server.url, post("a")), { state: "succeeded", attempts: 1 });
});
