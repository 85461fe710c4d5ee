// No credential reaches another origin, a log, an error or storage.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { assertHas, rejection } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve, writesTo } from "../support/server.mjs";
import { bearer, headerIn, login, lookup, post } from "./setup.mjs";

const SECRET = "s3cret";
/** Whatever `headers` gives is a credential, though no rule knows its name. */
const secrets = { ...bearer(SECRET), "x-pass": SECRET };
const holdsSecret = (value) => inspect(value, { depth: 8, maxArrayLength: null }).includes(SECRET);
const seenBy = (server) => server.calls.map(({ url, headers }) => holdsSecret([url, headers]));
const redirect = (status, location) => reply(status, "", { location });

const SOURCES = {
  fixed: { headers: secrets },
  asked: { headers: async () => secrets, owner: null },
  "only Authorization": { headers: bearer(SECRET) },
};

for (const [name, options] of Object.entries(SOURCES)) {
  for (const status of [301, 302, 303, 307, 308]) {
    test(`${name}: headers stay with their origin across a ${status}, which is followed as fetch does`, async (t) => {
      const other = await serve(t, (call, response) =>
        (call.url === "/away" ? redirect(status, `${own.url}/back`) : ok)(call, response),
      );
      const routes = { "/": redirect(status, "/near"), "/near": redirect(status, `${other.url}/away`), "/back": ok };
      const own = await serve(t, (call, response) => routes[call.url](call, response));
      const follow = async (fetcher, input, init) => {
        const response = await fetcher(input, init);
        const secret = [seenBy(own), seenBy(other)];
        const calls = [...own.calls.splice(0), ...other.calls.splice(0)];
        const hops = calls.map(
          ({ method, url, headers, body }) => `${method} ${url} ${headers["content-type"]} ${body}`,
        );
        return { hops, secret, url: response.url, redirected: response.redirected, body: await response.text() };
      };
      const bare = await follow(fetch, own.url, { ...post, headers: bearer(SECRET) });
      assert.deepEqual(bare.secret, [[true, true, false], [false]]);
      const client = new ResilientFetch(options);
      assert.deepEqual(await follow(client.fetch, own.url, post), bare);
      assert.deepEqual(await follow(client.fetch, new Request(own.url, post)), bare);
    });
  }
}

test("a caller's redirect mode holds", async (t) => {
  const other = await serve(t, ok);
  const own = await serve(t, redirect(302, other.url));
  const client = new ResilientFetch({ headers: secrets, maxAttempts: 1 });
  assert.equal((await client.fetch(own.url, { redirect: "manual" })).status, 302);
  await assert.rejects(client.fetch(own.url, { redirect: "error" }));
  await client.fetch(own.url, { redirect: "follow" });
  assert.deepEqual(seenBy(other), [false]);
});

test("a write whose redirects loop or lead nowhere is unknown, and is not repeated", async (t) => {
  for (const location of ["/again", "ftp://127.0.0.1/", "http://"]) {
    const server = await serve(t, redirect(303, location));
    assertHas(await new ResilientFetch({ ...quick, headers: secrets }).send(server.url, post), { state: "unknown" });
    assert.deepEqual([writesTo(server).length, server.calls.length], [1, location === "/again" ? 21 : 1]);
  }
});

test("a look-up takes no credential or account to another origin, directly or by a 303", async (t) => {
  const other = await serve(t, ok);
  const own = await serve(t, reset, reset, redirect(303, `${other.url}/result`));
  const client = new ResilientFetch({ ...quick, ...SOURCES.asked });
  const headers = { "private-token": SECRET, "stripe-account": SECRET };
  for (const template of [other.url + lookup, lookup]) {
    const outcome = await client.send(`${own.url}?accessToken=${SECRET}`, { ...post, headers, lookup: template });
    assertHas(outcome, { state: "succeeded" });
  }
  assert.deepEqual(seenBy(other), [false, false]);
});

test("a 401 to a look-up at another origin causes no refresh", async (t) => {
  const [other, session] = [await serve(t, reply(401)), login()];
  const own = await serve(t, reset);
  const client = new ResilientFetch({ ...quick, ...session.options });
  assertHas(await client.send(own.url, { ...post, lookup: other.url + lookup }), { state: "unknown" });
  assert.equal(session.refreshes, 0);
});

for (const forwardCredentials of [false, true]) {
  test(`a standby with forwardCredentials: ${forwardCredentials} ${forwardCredentials ? "gets" : "is denied"} the client's headers`, async (t) => {
    const [first, standby] = [await serve(t, reply(503)), await serve(t, ok)];
    const endpoints = [{ baseUrl: first.url }, { baseUrl: standby.url, weight: 0, forwardCredentials }];
    assertHas(await new ResilientFetch({ ...SOURCES.asked, endpoints }).send("/rooms"), { state: "succeeded" });
    assert.deepEqual([seenBy(first), seenBy(standby)], [[true], [forwardCredentials]]);
  });
}

function blab() {
  throw new Error(`bad token ${SECRET}`);
}

for (const [name, answer, options] of [
  ["a lost reply", reset, {}],
  ["a token that is always refused", reply(401, { error: { message: `bad token ${SECRET}` } }), {}],
  ["headers that throw", ok, { headers: blab }],
  ["an invalid header", ok, { headers: () => bearer(`${SECRET}\0`) }],
  ["an owner that throws", ok, { owner: blab }],
  ["a refresh that throws", reply(401), { refresh: blab }],
]) {
  test(`after ${name}, no status, record, error or statistic holds a credential`, async (t) => {
    const [server, log] = [await serve(t, answer), []];
    const note = (entry) => log.push(entry);
    const hooks = { onStatus: note, onAttempt: note, onGiveUp: note };
    const client = new ResilientFetch({ ...quick, ...hooks, ...login().options, headers: () => secrets, ...options });
    const [url, headers] = [`${server.url}/book?accessToken=${SECRET}`, { "private-token": SECRET }];
    const outcome = await client.send(url, { ...post, headers, lookup, deadlineMs: 300 });
    const error = await rejection(Array.fromAsync(client.stream(url, { headers })));
    assert.notEqual(outcome.state, "succeeded");
    assert.ok(log.length > 0);
    assert.equal(holdsSecret([log, outcome, JSON.stringify(outcome), error, client.stats(), client]), false);
  });
}

test("a queued job's record holds none of the client's headers after a refresh and a look-up", async (t) => {
  const [server, store] = [await serve(t, reply(401), reset, ok), memoryStore()];
  const written = [];
  const watched = {
    get: (key) => store.get(key),
    body: (key) => store.body(key),
    list: (slot) => store.list(slot),
    swap: (key, expected, next) => (written.push([key, next?.record]), store.swap(key, expected, next)),
  };
  const client = new ResilientFetch({ ...quick, ...login().options, headers: () => secrets });
  const outcome = await new RecoveryQueue({ client, store: watched }).send(server.url, { ...post, lookup });
  assert.deepEqual([outcome.state, headerIn(server, "x-pass")], ["succeeded", [SECRET, SECRET, SECRET]]);
  assert.deepEqual([written.length > 2, holdsSecret(written)], [true, false]);
});
