import assert from "node:assert/strict";
import dns from "node:dns";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { ResilientFetch, ResilientFetchError } from "resilient-fetch";
import { Agent, Dispatcher1Wrapper } from "undici";
import { assertHas, rejection } from "../support/expect.mjs";
import { closedPort, ok, quick, reply, reset, serve } from "../support/server.mjs";
import { serveSelfSigned } from "./tls.mjs";

const post = { method: "POST", body: "room 1" };
const resultsOf = (outcome) => outcome.history.map(({ result }) => result);
const INPUTS = { "a URL": (url) => [url, post], "a Request": (url) => [new Request(url, post)] };

/** Answers name lookups here, so that none leaves the machine. */
function resolveWith(t, addresses) {
  const { lookup } = dns;
  t.mock.method(dns, "lookup", (hostname, options, done) => {
    if (hostname === "127.0.0.1") return lookup(hostname, options, done);
    const error = Object.assign(new Error("no such name"), { code: "ENOTFOUND", syscall: "getaddrinfo", hostname });
    process.nextTick(() => (addresses ? done(null, addresses) : done(error)));
  });
}

for (const [name, inputOf] of Object.entries(INPUTS)) {
  test(`a POST as ${name} that finds no name, port or TLS is unsent, retried and failed`, async (t) => {
    resolveWith(t, undefined);
    const notTls = (await serve(t, ok)).url.replace("http", "https");
    for (const url of ["http://hotel.invalid/", await closedPort(), notTls]) {
      const outcome = await new ResilientFetch(quick).send(...inputOf(url));
      assertHas(outcome, { state: "failed", reason: "network", stoppedBy: "attempts" }, url);
      assert.deepEqual(resultsOf(outcome), Array(4).fill("unsent"));
    }
  });

  test(`a POST as ${name} that is redirected to a dead port stays in doubt`, async (t) => {
    for (const status of [302, 303, 307]) {
      const server = await serve(t, reply(status, "", { location: await closedPort() }));
      const outcome = await new ResilientFetch(quick).send(...inputOf(server.url));
      assert.deepEqual([outcome.state, server.calls.length], ["unknown", 1]);
    }
  });

  test(`a bad certificate is tried once by ${name}, and the write has failed`, async (t) => {
    const server = await serveSelfSigned(t);
    const outcome = await new ResilientFetch(quick).send(...inputOf(server.url));
    assertHas(outcome, { state: "failed", reason: "network", stoppedBy: "not_retryable" });
    assert.deepEqual([resultsOf(outcome), server.connections()], [["unsent"], 1]);
  });
}

test("a name whose addresses all refuse is unsent", async (t) => {
  resolveWith(t, [{ address: "127.0.0.1", family: 4 }, { address: "::ffff:127.0.0.1", family: 6 }]); // prettier-ignore
  const url = (await closedPort()).replace("127.0.0.1", "hotel.invalid");
  assert.deepEqual(resultsOf(await new ResilientFetch({ maxAttempts: 1 }).send(url, post)), ["unsent"]);
});

test("a model server that is restarting costs no regeneration", async (t) => {
  const url = await closedPort();
  const server = createServer((_, response) => reply(200, { choices: [{ message: { content: "Hi" } }] })(_, response));
  t.after(() => server.close().closeAllConnections());
  const onAttempt = ({ attempt }) => attempt === 2 && server.listen(new URL(url).port, "127.0.0.1");
  const init = { ...post, effect: "generate", maxRegenerations: 0, backoff: { baseMs: 100 }, onAttempt };
  const [outcome] = await Promise.all([new ResilientFetch().send(url, init), once(server, "listening")]);
  assertHas(outcome, { state: "succeeded", attempts: 3, possiblyBilled: 0 });
});

test("a redirect that loops, is refused or leads nowhere is not tried again", async (t) => {
  for (const [location, redirect, calls] of [
    ["/", "follow", 21],
    ["/", "error", 1],
    ["ftp://127.0.0.1/", "follow", 1],
    ["http://[", "follow", 1],
  ]) {
    for (const method of ["GET", "PUT"]) {
      const server = await serve(t, reply(307, "", { location }));
      const error = await rejection(new ResilientFetch(quick).fetch(server.url, { method, redirect }));
      assert.ok(error instanceof TypeError && error instanceof ResilientFetchError);
      assert.deepEqual([error.outcome.attempts, server.calls.length], [1, calls], `${method} ${location} ${redirect}`);
    }
  }
});

test("an endpoint with a bad certificate is left for the standby", async (t) => {
  const [broken, standby] = [await serveSelfSigned(t), await serve(t, ok)];
  const client = new ResilientFetch({ endpoints: [{ baseUrl: broken.url }, { baseUrl: standby.url, weight: 0 }] });
  assert.deepEqual(resultsOf(await client.send("/book", post)), ["unsent", "succeeded"]);
});

test("a dispatcher that a Request hides carries every hop", async (t) => {
  const server = await serve(t, reply(307, "", { location: "/next" }), ok);
  const paths = [];
  const agent = new Agent().compose((next) => (request, handler) => (paths.push(request.path), next(request, handler)));
  t.after(() => agent.close());
  const request = new Request(server.url, { ...post, dispatcher: new Dispatcher1Wrapper(agent) });
  assert.equal((await new ResilientFetch().send(request)).state, "succeeded");
  assert.deepEqual(paths, ["/", "/next"]);
});

test("a wrapper's own request is not taken for the first hop", async (t) => {
  const [tokens, server] = [await serve(t, ok), await serve(t, reply(303, "", { location: await closedPort() }))];
  const client = new ResilientFetch({ ...quick, fetch: (...parts) => fetch(tokens.url).then(() => fetch(...parts)) });
  assert.equal((await client.send(new Request(server.url, post))).state, "unknown");
});

test("a reset is still doubtful", async (t) => {
  assert.deepEqual(resultsOf(await new ResilientFetch(quick).send((await serve(t, reset)).url, post)), ["doubtful"]);
});
