// On Workers, calls cannot wake each other, and a refresh vanishes with the request that began it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/expect.mjs";
import { after, ok, reply, serve } from "../support/server.mjs";
import { rawRequest, startWorker } from "../workers/harness.mjs";
import { headerIn, only } from "./setup.mjs";

const start = (t, api, tokens, { isKeptAlive = false, ...options } = {}) =>
  startWorker(
    t,
    `import { waitUntil } from "cloudflare:workers";
    let token = "old";
    const client = new ResilientFetch({
      owner: null,
      headers: () => ({ authorization: "Bearer " + token }),
      refresh() {
        const renewed = fetch("${tokens.url}").then(async (response) => (token = await response.text()));
        if (${isKeptAlive}) waitUntil(renewed);
        return renewed;
      },
    });
    export default { async fetch(request) {
      const deadlineMs = Number(new URL(request.url).searchParams.get("ms") ?? 20_000);
      return new Response((await client.send("${api.url}", { method: "POST", deadlineMs })).state);
    } };`,
    options,
  );
const stateAt = async (url) => (await fetch(url)).text();
const statesAt = async (url, count) => new Set(await Promise.all(Array.from({ length: count }, () => stateAt(url))));
const newToken = reply(200, "new");

test("50 requests to one isolate share one refresh", async (t) => {
  const [api, tokens] = [await serve(t, only("new", ok)), await serve(t, after(300, newToken))];
  const { url } = await start(t, api, tokens);
  assert.deepEqual([await statesAt(url, 50), tokens.calls.length], [new Set(["succeeded"]), 1]);
});

for (const [how, begin] of Object.entries({
  disconnects: async (url) => (await rawRequest(url)).vanish,
  "times out": (url) => {
    const state = stateAt(`${url}?ms=1000`);
    return async () => assert.equal(await state, "failed");
  },
})) {
  for (const [isKeptAlive, result, refreshes] of [
    [false, "another takes it up", 2],
    [true, "waitUntil keeps it for the others", 1],
  ]) {
    test(`when the request that began a refresh ${how}, ${result}`, async (t) => {
      const answerFirst = Promise.withResolvers();
      const tokens = await serve(t, (...exchange) => answerFirst.resolve(() => newToken(...exchange)), newToken);
      const api = await serve(t, only("new", ok));
      const { url } = await start(t, api, tokens, { isKeptAlive });
      const leave = await begin(url);
      await until(() => tokens.calls.length === 1);
      const others = statesAt(url, 5);
      await until(() => api.calls.length === 6);
      await leave();
      if (isKeptAlive) setTimeout(await answerFirst.promise, 300);
      assert.deepEqual([await others, tokens.calls.length], [new Set(["succeeded"]), refreshes]);
    });
  }
}

test("Authorization stays with its origin under a compatibility date whose fetch would forward it", async (t) => {
  const other = await serve(t, ok);
  const api = await serve(t, reply(307, "", { location: other.url }));
  const { url } = await start(t, api, api, { compatibilityDate: "2025-05-01" });
  assert.deepEqual([await stateAt(url), headerIn(api), headerIn(other)], ["succeeded", ["Bearer old"], [undefined]]);
});
