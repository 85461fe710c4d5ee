import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { outcomeOf, ResilientFetch, ResilientFetchError } from "resilient-fetch";
import { runModule } from "../support/child.mjs";
import { assertHas, rejection } from "../support/expect.mjs";
import { hang, ok, partly, quick, reply, serve } from "../support/server.mjs";

/** The wait that the client read from a 429, as its record gives it. */
async function waitRead(t, headers, body, status = 429) {
  const server = await serve(t, reply(status, body, headers));
  return (await new ResilientFetch().send(server.url, { maxAttempts: 1 })).history[0].retryAfterMs;
}

test("the server's wait is read in every form", async (t) => {
  const date = "Tue, 02 Jun 2026 08:00:00 GMT";
  for (const [headers, expected, body, status] of [
    [{ "retry-after": "1.5" }, 1500],
    [{ "retry-after": " 2 " }, 2000],
    [{ "retry-after": ["2", "2"] }, 2000],
    [{ date, "retry-after": "Tue, 02 Jun 2026 08:00:09 GMT" }, 9000],
    [{ date, "retry-after": "Tuesday, 02-Jun-26 08:00:60 GMT" }, 60_000],
    [{ date, "retry-after": ["Tue Jun  2 08:00:05 2026", "Tue Jun  2 08:00:05 2026"] }, 5000],
    [{ "retry-after-ms": "250", "retry-after": "1" }, 250],
    [{ "x-ms-retry-after-ms": "350" }, 350],
    [
      {
        "x-ratelimit-remaining-tokens": "0",
        "x-ratelimit-reset-tokens": "6m0s",
        "x-ratelimit-remaining-requests": "5",
        "x-ratelimit-reset-requests": "1h",
      },
      360_000,
    ],
    [
      {
        "x-ratelimit-remaining-requests": "0",
        "x-ratelimit-reset-requests": "24h",
        "x-ratelimit-limit-requests": "1000",
      },
      86_400,
    ],
    [
      {
        date,
        "anthropic-ratelimit-requests-remaining": "0",
        "anthropic-ratelimit-requests-reset": "2026-06-02T08:00:12Z",
      },
      12_000,
    ],
    [{ date, "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${Date.parse(date) / 1000 + 40}` }, 40_000, "", 403],
    [{}, 60_000, { message: "You have exceeded a secondary rate limit" }, 403],
    [{ ratelimit: '"a";r=5;t=90, "b,c";r=0;t=30' }, 30_000],
    [{ ratelimit: "limit=100, remaining=0, reset=7" }, 7000],
    [{ "ratelimit-remaining": "0", "ratelimit-reset": "8", "retry-after": "3" }, 3000],
    [{}, 34_070, { error: { details: [{ retryDelay: "34.07s" }] } }],
    [{}, 120_000, { retryable: true, retry_after: 120 }, 504],
    ...["-1", "soon", "", "1e9", "Tue, 02 Jun 2020 08:00:00 GMT"].map((junk) => [{ "retry-after": junk }, undefined]),
    [{ "x-ratelimit-reset-tokens": "-1", "x-ratelimit-reset-requests": "0" }, undefined],
  ]) {
    assert.equal(await waitRead(t, headers, body, status), expected, JSON.stringify(headers));
  }
});

test("no retry comes before the server's wait is over", async (t) => {
  const server = await serve(
    t,
    reply(429, "", { "retry-after": "0.3" }),
    reply(429, "", { "retry-after": "soon" }),
    ok,
  );
  const waits = [];
  const outcome = await new ResilientFetch(quick).send(server.url, {
    onStatus: (status) => status.phase === "backoff" && waits.push(status.retryAt),
  });
  assertHas(outcome, { state: "succeeded", attempts: 3 });
  assert.ok(server.calls[1].at - server.calls[0].at >= 300);
  assert.equal(waits.filter(Number.isFinite).length, 2);
});

test("a wait that does not fit the deadline ends the job with retryAt", async (t) => {
  const server = await serve(t, reply(429, "", { "retry-after": "2200000" }));
  const before = Date.now();
  const outcome = await new ResilientFetch().send(server.url);
  assertHas(outcome, { state: "failed", reason: "rate_limited", stoppedBy: "deadline", attempts: 1 });
  assert.ok(outcome.retryAt >= before + 2_200_000_000);
});

test("with no deadline, a wait beyond the longest timer is still waited for", async (t) => {
  const server = await serve(t, reply(429, "", { "retry-after": "2200000" }));
  assertHas(await new ResilientFetch().send(server.url, { deadlineMs: Infinity, signal: AbortSignal.timeout(400) }), {
    state: "cancelled",
    attempts: 1,
  });
});

test("half a body and then silence ends by the deadline", async (t) => {
  const [server, client] = [await serve(t, partly(200, '{"a":')), new ResilientFetch({ deadlineMs: 500 })];
  const response = await client.fetch(server.url);
  const error = await rejection(response.json());
  assert.ok(error instanceof ResilientFetchError);
  for (const outcome of [error.outcome, outcomeOf(response), await client.send(server.url)]) {
    assertHas(outcome, { state: "failed", reason: "timeout", stoppedBy: "deadline" });
  }
  await server.calls[0].closed;
});

test("the deadline holds over a fetch, look-up or fallback that ignores its signal", async () => {
  const never = () => new Promise(() => {});
  const client = new ResilientFetch({ fetch: never, fallback: never, deadlineMs: 100 });
  assertHas(await client.send("http://127.0.0.1/"), { state: "failed", reason: "timeout" });
  assertHas(await client.send("http://127.0.0.1/", { method: "POST", lookup: never }), { state: "unknown" });
  assertHas(await client.send("http://127.0.0.1/", { method: "POST", body: new ReadableStream(), jobId: "a" }), {
    state: "failed",
    attempts: 0,
  });
});

test("a slow first attempt is followed by one with a fresh signal", async (t) => {
  const server = await serve(t, hang, ok);
  assertHas(await new ResilientFetch(quick).send(server.url, { attemptTimeoutMs: 400 }), {
    state: "succeeded",
    attempts: 2,
  });
  await server.calls[0].closed;
});

test("an abort in a wait rejects with the caller's reason and sends no more", async (t) => {
  const server = await serve(t, reply(429, "", { "retry-after": "3" }), ok);
  const [controller, reason] = [new AbortController(), new Error("left the page")];
  const onStatus = (status) => status.phase === "backoff" && setTimeout(() => controller.abort(reason), 100);
  assert.equal(
    await rejection(new ResilientFetch().fetch(server.url, { signal: controller.signal, onStatus })),
    reason,
  );
  assertHas(outcomeOf(reason), { state: "cancelled", stoppedBy: "abort" });
  assert.equal(server.calls.length, 1);
});

test("1,000 calls leave no listener on their signal, and abort still works in mid-body", async (t) => {
  const [server, client, controller] = [await serve(t, ok), new ResilientFetch(), new AbortController()];
  const { signal } = controller;
  for (let call = 0; call < 1000; call++) await (await client.fetch(server.url, { signal })).text();
  assert.equal(getEventListeners(signal, "abort").length, 0);
  const reading = (await client.fetch((await serve(t, partly(200, "{"))).url, { signal })).text();
  controller.abort("enough");
  assert.equal(await rejection(reading), "enough");
});

test("an unread body's timer does not keep a process alive, but a waiting reader's does", async () => {
  const printed = await runModule(`import { ResilientFetch } from "resilient-fetch";
    const client = new ResilientFetch({ fetch: async () => new Response(new ReadableStream()) });
    await client.fetch("http://127.0.0.1/", { deadlineMs: 3_600_000 });
    await (await client.fetch("http://127.0.0.1/", { deadlineMs: 100 })).text().catch((error) => console.log(error.name));`);
  assert.equal(printed, "ResilientFetchError");
});
