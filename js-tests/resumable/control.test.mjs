// `attach` and `stop` reach a run wherever it is.

import assert from "node:assert/strict";
import { test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import { ResilientFetch } from "resilient-fetch";
import { memoryLedger, resumable } from "resilient-fetch/server";
import { proxy } from "resilient-fetch/workers";
import { listen } from "../server/setup.mjs";
import { assertHas, rejection, settles, until } from "../support/expect.mjs";
import { quick } from "../support/server.mjs";

const serveFetch = (t, fetch) => listen(t, getRequestListener(fetch, { overrideGlobalObjects: false }));

/** Its runs send one event and go on until they are stopped. `refuses(request)` gets a 503. */
async function startRoute(t, refuses = () => false) {
  const [ledger, signals] = [memoryLedger(), []];
  function handler(_, { signal }) {
    signals.push(signal);
    const start = (controller) => controller.enqueue(Buffer.from("data: first\n\n"));
    return new Response(new ReadableStream({ start }), { headers: { "content-type": "text/event-stream" } });
  }
  const url = await serveFetch(t, (request) =>
    refuses(request)
      ? new Response(null, { status: 503, headers: { "retry-after": "0" } })
      : resumable(ledger, request, handler, { scope: "all" }),
  );
  return { url, signals };
}

const endpointsOf = (...urls) => urls.map((baseUrl, index) => ({ baseUrl, weight: index === 0 ? 1 : 0 }));
function startProxy(t, options, init) {
  const client = new ResilientFetch({ ...quick, ...options });
  return serveFetch(t, (request) => proxy(client, request, "/chat", init));
}

const isPost = ({ method }) => method === "POST";
const SETUPS = {
  "through a proxy": async (t, { url }) => ({ urls: [await startProxy(t, { endpoints: endpointsOf(url) })] }),
  "through a proxy with a scope and one slot": async (t, { url }) => ({
    urls: [await startProxy(t, { endpoints: endpointsOf(url), maxConcurrent: 1 }, { scope: "ann" })],
  }),
  "through a proxy that calls it a generate": async (t, { url }) => ({
    urls: [await startProxy(t, { endpoints: endpointsOf(url) }, { scope: "ann", effect: "generate" })],
  }),
  "under a scope": async (_, { url }) => ({ urls: [url], options: { scope: "ann" } }),
  "with one slot": async (_, { url }) => ({ urls: [url], options: { maxConcurrent: 1 } }),
  "on a standby": async (t, { url }) => ({ urls: [(await startRoute(t, isPost)).url, url] }),
  "on a standby, with the first still down": async (t, { url }) => ({
    urls: [(await startRoute(t, () => true)).url, url],
  }),
  "on a standby, behind a proxy each": async (t, { url }) => ({
    urls: await Promise.all(
      [(await startRoute(t, isPost)).url, url].map((it) => startProxy(t, { endpoints: endpointsOf(it) })),
    ),
  }),
};

const firstOf = async (stream) => (await settles(stream[Symbol.asyncIterator]().next())).value.data;

for (const [name, setUp] of Object.entries(SETUPS)) {
  test(`attach and stop reach a run ${name}, from another client too`, async (t) => {
    const route = await startRoute(t);
    const { urls, options } = await setUp(t, route);
    const [client, reloaded] = [0, 1].map(
      () => new ResilientFetch({ ...quick, ...options, endpoints: endpointsOf(...urls) }),
    );
    for (const [jobId, other] of [
      ["a", client],
      ["b", reloaded],
    ]) {
      const stream = client.stream("/chat", { method: "POST", body: "{}", jobId, effect: "generate", resumable: true });
      assert.equal(await firstOf(stream), "first");
      const attached = other.attach("/chat", { jobId });
      assert.equal(await firstOf(attached), "first");
      assertHas(await settles(other.stop("/chat", { jobId })), { state: "succeeded" });
      await until(() => route.signals.at(-1).aborted);
      for (const { outcome } of [stream, attached]) assertHas(await settles(outcome), { state: "cancelled" });
    }
    assert.equal(route.signals.length, 2);
  });
}

test("stop does not succeed while an endpoint that may have the run cannot be reached", async (t) => {
  const urls = [(await startRoute(t)).url, (await startRoute(t, () => true)).url];
  const client = new ResilientFetch({ ...quick, endpoints: endpointsOf(...urls) });
  assertHas(await client.stop("/chat", { jobId: "a" }), { state: "unknown", reason: "overloaded" });
  assertHas((await rejection(firstOf(client.attach("/chat", { jobId: "b" })))).outcome, { reason: "overloaded" });
});

test("a write that was stopped before it ran is cancelled, through a proxy too", async (t) => {
  const route = await startRoute(t);
  const client = new ResilientFetch(quick);
  for (const url of [`${route.url}/chat`, await startProxy(t, { endpoints: endpointsOf(route.url) })]) {
    const init = { method: "POST", body: "{}", jobId: url, resumable: true };
    assertHas(await client.stop(url, { jobId: url }), { state: "succeeded" });
    assertHas(await client.send(url, init), { state: "cancelled" });
    assertHas(await client.stream(url, init).outcome, { state: "cancelled" });
  }
  assert.equal(route.signals.length, 0);
});
