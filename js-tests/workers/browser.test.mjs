// From a page in Chromium, through Workers, to an origin.

import assert from "node:assert/strict";
import { after as afterAll, test } from "node:test";
import { launchChromium } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { assertHas } from "../support/expect.mjs";
import { reply, reset, serve } from "../support/server.mjs";
import { startWorkerd } from "../support/workerd.mjs";
import { edgeWorker, seeded, sqlite, startWorker } from "./harness.mjs";

const browser = await launchChromium({ after: afterAll });
const script = await bundle(
  `import { ResilientFetch } from "resilient-fetch"; window.ResilientFetch = ResilientFetch;`,
  { format: "iife" },
);
const blankPage = reply(200, "<!doctype html><link rel=icon href=data:,>", { "content-type": "text/html" });

async function openPage(t, url) {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(url);
  await page.addScriptTag({ content: script });
  return page;
}

test("a page, two Workers and a failing origin share one budget and one job id", async (t) => {
  const faults = {
    "/500": reply(500),
    "/reset": reset,
    "/broke": reply(429, { error: { code: "insufficient_quota" } }),
  };
  const origin = await serve(t, (call, response) => faults[call.url](call, response));
  const client = `const client = new ResilientFetch({ backoff: { baseMs: 5, maxMs: 20 } });`;
  const first = `import { CORS_ALLOW_HEADERS, CORS_EXPOSE_HEADERS } from "resilient-fetch/workers"; ${client}
    export default { async fetch(request) {
      const init = { fetch: (input, init) => env.SECOND.fetch(input, init) };
      const response = request.method === "OPTIONS" ? new Response() : await proxy(client, request, request.url, init);
      response.headers.set("access-control-allow-origin", "*");
      response.headers.set("access-control-allow-headers", CORS_ALLOW_HEADERS);
      response.headers.set("access-control-expose-headers", CORS_EXPOSE_HEADERS);
      return response;
    } };`;
  const second = `${client}
    export default { fetch: (request) => proxy(client, request, "${origin.url}" + new URL(request.url).pathname) };`;
  const { url } = await startWorkerd(t, [
    await edgeWorker(first, { name: "first", serviceBindings: { SECOND: "second" } }),
    await edgeWorker(second, { name: "second" }),
  ]);
  const page = await openPage(t, (await serve(t, blankPage)).url);
  const send = async (path, init) => {
    const outcome = await page.evaluate(
      ([to, given]) => new ResilientFetch({ backoff: { baseMs: 5, maxMs: 20 }, attemptHeaders: true }).send(to, given),
      [url + path, init],
    );
    return [outcome, origin.calls.splice(0).map(({ headers }) => `${headers["x-job-id"]} ${headers["x-attempt"]}`)];
  };

  const post = { method: "POST", body: "room 1" };
  const cases = [
    ["/500", {}, 4, { state: "failed", reason: "server_error" }],
    ["/500", { ...post, effect: "idempotent" }, 4, { state: "unknown", reason: "server_error" }],
    ["/reset", post, 1, { state: "unknown", reason: "network" }],
    ["/broke", post, 1, { state: "failed", reason: "quota_exhausted", providerCode: "insufficient_quota" }],
  ];
  for (const [path, init, count, expected] of cases) {
    const [outcome, arrived] = await send(path, init);
    assertHas(outcome, expected);
    assert.deepEqual(
      arrived,
      Array.from({ length: count }, (_, index) => `${outcome.jobId} ${index + 1}`),
    );
  }
});

test("1,000 bookings over a link that drops 30%: none twice, no false verdict, and 99% succeed", async (t) => {
  const { url } = await startWorker(
    t,
    `const runs = {};
    export default { async fetch(request, _, ctx) {
      const [, route, user, id] = new URL(request.url).pathname.split("/");
      if (route === "runs") return Response.json(runs);
      if (route === "status") return idempotent.status(env.LEDGER, id, { scope: user });
      return idempotent(env.LEDGER, request, async (once) => {
        const booking = await once.text();
        if (booking.startsWith("full")) return new Response("No room", { status: 422 });
        runs[booking] = (runs[booking] ?? 0) + 1;
        return Response.json({ booking }, { status: 201 });
      }, { scope: user, ctx });
    } };`,
    { durableObjects: { LEDGER: sqlite("JobLedger") } },
  );
  const random = seeded(7);
  let dropped = 0;
  const link = await serve(t, async (call, response) => {
    if (call.url === "/") return blankPage(call, response);
    const chance = random();
    if (chance < 0.3) dropped++;
    if (chance < 0.15) return reset(call, response);
    const headers = call.method === "POST" ? { "idempotency-key": call.headers["idempotency-key"] } : {};
    const answer = await fetch(url + call.url, {
      method: call.method,
      headers,
      body: call.body.length ? call.body : null,
    });
    const body = Buffer.from(await answer.arrayBuffer());
    if (chance < 0.3) return reset(call, response);
    const told = [...answer.headers].filter(([name]) => /^x-|^content-type/.test(name));
    reply(answer.status, body, Object.fromEntries(told))(call, response);
  });
  const page = await openPage(t, link.url);
  const book = (ids, options) =>
    page.evaluate(
      async ([waiting, given]) => {
        const client = new ResilientFetch({ backoff: { baseMs: 5, maxMs: 50 }, retryBudget: false, ...given });
        const outcomes = [];
        const guest = async (_, user) => {
          for (let jobId; (jobId = waiting.pop());) {
            const lookup = given.effect && `/status/${user % 4}/{jobId}`;
            const { state, response } = await client.send(`/book/${user % 4}`, {
              method: "POST",
              body: jobId,
              jobId,
              lookup,
            });
            outcomes.push({ jobId, state, answer: state === "succeeded" && (await response.json()).booking });
          }
        };
        await Promise.all(Array.from({ length: 12 }, guest));
        return outcomes;
      },
      [ids, options],
    );
  const ids = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}-${index}`);
  const careful = { effect: "idempotent", maxAttempts: 8 };
  const main = await book(ids("careful", 1000), careful);
  // With no look-up, only Chromium resends; and a refusal must never be told as a success.
  const others = [...(await book(ids("plain", 100), {})), ...(await book(ids("full", 30), careful))];

  const runs = await (await fetch(`${url}/runs`)).json();
  assert.deepEqual(new Set(Object.values(runs)), new Set([1]));
  for (const { jobId, state, answer } of [...main, ...others]) {
    if (state === "succeeded") assert.deepEqual([answer, runs[jobId]], [jobId, 1]);
    if (state === "failed" || state === "cancelled") assert.equal(runs[jobId], undefined, jobId);
  }
  const succeeded = main.filter(({ state }) => state === "succeeded").length;
  t.diagnostic(`${succeeded} of 1,000 succeeded; the link dropped ${dropped} of ${link.calls.length} exchanges`);
  assert.ok(succeeded >= 990 && dropped > link.calls.length / 4);
});
