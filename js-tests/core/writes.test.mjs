import assert from "node:assert/strict";
import { test } from "node:test";
import { outcomeOf, ResilientFetch, ResilientFetchError } from "resilient-fetch";
import { assertHas, rejection, until } from "../support/expect.mjs";
import {
  after,
  closedPort,
  hang,
  ok,
  partly,
  quick,
  reply,
  reset,
  serve,
  withLookup,
  writesTo,
} from "../support/server.mjs";

const post = { method: "POST", body: "room=12" };
const lookup = "/by-ref/{jobId}";
const send = (server, init) => new ResilientFetch(quick).send(server.url, { ...post, ...init });

test("a POST that is saved and then reset is sent once and is unknown", async (t) => {
  const server = await serve(t, reset, ok);
  assertHas(await send(server), {
    state: "unknown",
    reason: "network",
    next: "check_status",
    stoppedBy: "unsafe_to_repeat",
  });
  assert.equal(server.calls.length, 1);
  const error = await rejection(new ResilientFetch().fetch((await serve(t, reset)).url, post));
  assert.ok(error instanceof ResilientFetchError);
  assert.equal(outcomeOf(error), error.outcome);
});

test("a write is retried after a refusal, and never after a bare 5xx", async (t) => {
  for (const [status, headers, state] of [
    [429, {}, "succeeded"],
    [529, {}, "succeeded"],
    [503, { "retry-after": "0" }, "succeeded"],
    [503, {}, "unknown"],
    [500, { "x-should-retry": "true" }, "unknown"],
    [429, { "x-should-retry": "false" }, "failed"],
    [400, { "x-job-state": "unknown" }, "unknown"],
    [502, { "x-job-state": "failed", "x-job-reason": "quota_exhausted" }, "failed"],
  ]) {
    const server = await serve(t, reply(status, "", headers), ok);
    assertHas(await send(server), { state, attempts: state === "succeeded" ? 2 : 1 }, `${status}`);
  }
});

test("an idempotent POST that hangs and then gets 409 keeps trying under one key", async (t) => {
  const init = { effect: "idempotent", attemptTimeoutMs: 300 };
  const server = await serve(t, hang, reply(409), reply(409), ok);
  assertHas(await send(server, init), { state: "succeeded", attempts: 4 });
  assert.equal(new Set(server.calls.map((call) => call.headers["idempotency-key"])).size, 1);
  assertHas(await send(await serve(t, hang, reply(409)), init), { state: "unknown", attempts: 4 });
});

test("doubt outlasts a later refusal and an abort", async (t) => {
  assertHas(await send(await serve(t, reset, reply(400)), { effect: "idempotent" }), {
    state: "unknown",
    httpStatus: 400,
  });
  const controller = new AbortController();
  const server = await serve(t, () => controller.abort());
  assertHas(await send(server, { signal: controller.signal }), { state: "unknown", stoppedBy: "abort" });
  assertHas(await send(server, { signal: controller.signal }), { state: "cancelled", attempts: 0 });
});

test("the reason of a shared signal gives the outcome that calls for most care", async (t) => {
  for (const [answers, state] of [
    [[hang, partly(201, "{")], "unknown"],
    [[partly(201, "{"), hang], "unknown"],
    [[partly(201, "{")], "succeeded"],
  ]) {
    let answered = false;
    const client = new ResilientFetch({ fetch: (...request) => fetch(...request).finally(() => (answered = true)) });
    const controller = new AbortController();
    const init = { ...post, signal: controller.signal };
    const servers = await Promise.all(answers.map((answer) => serve(t, answer)));
    const calls = [client.send((await serve(t, hang)).url, { signal: controller.signal })];
    calls.push(...servers.map((server) => client.send(server.url, init)));
    await until(() => answered && servers.every((server) => server.calls.length === 1));
    controller.abort();
    await Promise.all(calls);
    assert.equal(outcomeOf(controller.signal.reason).state, state);
  }
});

test("a key that was used with other parameters is not retried", async (t) => {
  for (const answer of [
    reply(400, {
      error: {
        type: "idempotency_error",
        message: "Keys for idempotent requests can only be used with the same parameters",
      },
    }),
    reply(422, { title: "Idempotency-Key is already used" }),
  ]) {
    assertHas(await send(await serve(t, answer, ok), { effect: "idempotent" }), {
      state: "failed",
      reason: "key_conflict",
      attempts: 1,
    });
  }
});

test("a 2xx whose body is cut has been applied", async (t) => {
  const server = await serve(t, partly(201, '{"id":', reset), ok);
  assertHas(await send(server), { state: "succeeded", reason: "incomplete", attempts: 1 });
});

test("a refused connection is unsent only where no redirect can have come first", async () => {
  const server = { url: await closedPort() };
  const later = async (...parts) => fetch(...(await Promise.resolve(parts)));
  assertHas(await send(server, { fetch: later, integrity: "sha256-0" }), { state: "unknown", attempts: 1 });
  assertHas(await send(server), { state: "failed", reason: "network", attempts: 4 });
  assertHas(await send(server, { redirect: "error" }), { state: "failed", reason: "network", attempts: 4 });
});

test("what follows a redirect proves nothing about a write", async (t) => {
  const moved = (status) => reply(status, "", { location: "/next" });
  assertHas(await send(await serve(t, moved(303), reply(429))), { state: "unknown", attempts: 1 });
  assertHas(await send(await serve(t, moved(302), reply(200, "<form>", { "content-type": "text/html" }))), {
    state: "unknown",
  });
  assertHas(await send(await serve(t, moved(307)), { redirect: "manual" }), { state: "unknown", reason: "redirected" });
  assertHas(await send(await serve(t, moved(303)), { redirect: "manual" }), { state: "succeeded" });
});

test("a look-up settles a booking that was never answered", async (t) => {
  const server = await serve(t, withLookup([hang], [reply(500), reply(202), reply(200, { id: 7 })]));
  const phases = [];
  const onStatus = (status) => phases.push(status.phase ?? status.state);
  const headers = { authorization: "Bearer secret", "content-type": "text/plain" };
  const outcome = await send(server, { lookup, jobId: "a/b c", attemptTimeoutMs: 200, onStatus, headers });
  assert.deepEqual(await outcome.response.json(), { id: 7 });
  assert.deepEqual(phases, ["sending", "checking", "succeeded"]);
  assert.equal(writesTo(server).length, 1);
  assert.equal(server.calls[1].url, "/by-ref/a%2Fb%20c");
  assertHas(server.calls[1].headers, {
    authorization: "Bearer secret",
    "cache-control": "no-cache",
    "content-type": undefined,
  });
});

test("a look-up on another origin gets no credentials", async (t) => {
  const other = await serve(t, ok);
  const outcome = await send(await serve(t, reset), {
    lookup: other.url + lookup,
    headers: { authorization: "Bearer secret" },
  });
  assert.equal(outcome.state, "succeeded");
  assert.equal(other.calls[0].headers.authorization, undefined);
});

test("each look-up answer leads where the table says", async (t) => {
  for (const [answers, init, expected] of [
    [
      [reply(200, "", { "x-job-state": "failed" })],
      {},
      { state: "failed", reason: "network", next: "try_later", attempts: 1 },
    ],
    [[reply(202)], {}, { state: "pending", phase: "accepted", attempts: 1 }],
    [[reply(404)], {}, { state: "unknown", stoppedBy: "deadline", attempts: 1 }],
    [[reply(404)], { settleMs: 50 }, { state: "succeeded", attempts: 2 }],
    [[reply(404)], { effect: "idempotent" }, { state: "succeeded", attempts: 2 }],
    [[reply(202), reply(404)], { settleMs: 0 }, { state: "unknown", attempts: 1 }],
    [[reply(200, "<form>", { "content-type": "text/html" })], {}, { state: "unknown" }],
    [[reply(302, "", { location: "/login" })], {}, { state: "unknown" }],
  ]) {
    const server = await serve(t, withLookup([reset, ok], answers));
    assertHas(await send(server, { lookup, deadlineMs: 600, ...init }), expected, JSON.stringify(init));
  }
});

test("fetch resolves with the look-up's response, or an empty 204", async (t) => {
  const [server, client] = [await serve(t, reset), new ResilientFetch(quick)];
  const found = await client.fetch(server.url, {
    ...post,
    lookup: () => ({ state: "applied", response: Response.json(7) }),
  });
  assert.equal(await found.json(), 7);
  const empty = await client.fetch(server.url, { ...post, lookup: async () => ({ state: "applied" }) });
  assert.deepEqual([empty.status, outcomeOf(empty).state], [204, "succeeded"]);
});

test("a 202 is pending, or is polled where there is a look-up", async (t) => {
  assertHas(await send(await serve(t, reply(202))), { state: "pending", phase: "accepted" });
  assertHas(await send(await serve(t, reply(202), reply(202), ok), { lookup }), { state: "succeeded", attempts: 1 });
});

test("a second click after unknown is looked up, not sent", async (t) => {
  const server = await serve(t, withLookup([reset, ok], [ok]));
  const client = new ResilientFetch(quick);
  const click = (init) => client.send(server.url, { ...post, jobId: "draft-1", ...init });
  assertHas(await click(), { state: "unknown" });
  assertHas(await click(), { state: "unknown", attempts: 0 });
  assertHas(await click({ body: "room=13" }), { state: "unknown", reason: "key_conflict" });
  assertHas(await click({ lookup }), { state: "succeeded" });
  assertHas(await click(), { state: "succeeded", attempts: 0 });
  assertHas(await click({ body: "room=13" }), { state: "failed", reason: "key_conflict" });
  assert.equal(writesTo(server).length, 1);
  const withAnotherToken = await click({ headers: { authorization: "Bearer another" } });
  assertHas(withAnotherToken, { state: "unknown", providerCode: "owner_needed", attempts: 0 });
});

test("a body that differs in any one byte, or only in length, is another request", async () => {
  const client = new ResilientFetch({ fetch: async () => new Response() });
  for (const length of [1, 4, 7, 10]) {
    const click = (body) => client.send("http://127.0.0.1/", { method: "POST", body, jobId: `${length}` });
    const body = new Uint8Array(length);
    await click(body);
    for (const other of [...Array.from(body, (_, at) => body.with(at, 0x80)), new Uint8Array(length + 3)]) {
      assertHas(await click(other), { state: "failed", reason: "key_conflict" });
    }
    assertHas(await click(new Uint8Array(length + 1).subarray(1)), { state: "succeeded", attempts: 0 });
  }
});

test("a large answer to send is whole, however it is read", async (t) => {
  const text = "é0123456789".repeat(30_000);
  const server = await serve(t, (_request, response) => response.end(text));
  for (const read of [
    (response) => response.text(),
    (response) => response.clone().text(),
    async (response) => Buffer.from(await response.arrayBuffer()).toString(),
    async (response) => Buffer.concat(await Array.fromAsync(response.body)).toString(),
  ]) {
    assert.equal(await read((await send(server)).response), text);
  }
});

test("after a reload, resume starts in doubt", async (t) => {
  const server = await serve(t, withLookup([ok], [ok]));
  assertHas(await send(server, { jobId: "draft-1", resume: true }), { state: "unknown" });
  assertHas(await send(server, { jobId: "draft-1", resume: true, lookup }), { state: "succeeded" });
  assert.equal(writesTo(server).length, 0);
});

test("a failed job's id is free for a corrected request", async (t) => {
  const [server, client] = [await serve(t, reply(400), ok), new ResilientFetch()];
  assertHas(await client.send(server.url, { ...post, jobId: "a" }), { state: "failed", next: "fix_request" });
  assertHas(await client.send(server.url, { ...post, jobId: "a", body: "room=13" }), { state: "succeeded" });
});

test("a double click shares one job, and another request with its id conflicts", async (t) => {
  const [server, client] = [await serve(t, after(100, ok)), new ResilientFetch()];
  const form = () => {
    const body = new FormData();
    body.set("photo", new Blob([new Uint8Array([0, 255])]), "a.png");
    return { method: "POST", body, jobId: "a" };
  };
  const calls = [client.fetch(server.url, form()), client.send(server.url, form()), client.fetch(server.url, form())];
  await until(() => server.calls.length);
  assertHas(await client.send(server.url, { ...post, jobId: "a" }), { state: "failed", reason: "key_conflict" });
  const [first, second, third] = await Promise.all(calls);
  for (const response of [first, second.response, third]) assert.deepEqual(await response.json(), { ok: true });
  assert.equal(server.calls.length, 1);
  assert.equal(client.job("a").getSnapshot().state, "succeeded");
});

test("a call that leaves a shared job is pending, and the other goes on", async (t) => {
  const [server, client] = [await serve(t, after(300, ok)), new ResilientFetch()];
  const controller = new AbortController();
  const calls = [{ signal: controller.signal }, { deadlineMs: 50 }, {}].map((init) =>
    client.send(server.url, { ...post, jobId: "a", ...init }),
  );
  controller.abort();
  assert.deepEqual(
    (await Promise.all(calls)).map((outcome) => outcome.state),
    ["pending", "pending", "succeeded"],
  );
  assert.equal(server.calls.length, 1);
});

test("check looks a job up without sending it", async (t) => {
  const [server, client] = [await serve(t, reply(404), ok), new ResilientFetch()];
  const init = { lookup: server.url + lookup, headers: { authorization: "Bearer secret" } };
  assertHas(await client.check("a", init), { state: "unknown", attempts: 0 });
  assertHas(await client.check("a", init), { state: "succeeded" });
  assertHas(await client.check("a", { lookup: () => ({ state: "rejected" }) }), {
    state: "failed",
    reason: "rejected",
  });
  assertHas(server.calls[1], { method: "GET", url: "/by-ref/a" });
  assert.equal(server.calls[1].headers.authorization, "Bearer secret");
});

test("a generate is repeated once after attempts that may be billed, and freely after a whole 5xx", async (t) => {
  const init = { effect: "generate" };
  assertHas(await send(await serve(t, reset), init), { state: "failed", attempts: 2, possiblyBilled: 2 });
  assertHas(await send(await serve(t, reply(500, "oops")), init), { state: "failed", attempts: 4, possiblyBilled: 0 });
  assertHas(await send(await serve(t, partly(200, "{", reset), ok), init), { state: "succeeded", possiblyBilled: 1 });
});

test("classify overrides the table, but cannot license a blind repeat", async (t) => {
  const classify = async (response) =>
    (await response.json()).full ? { reason: "conflict", applied: false } : undefined;
  const outcome = await send(await serve(t, reply(200, { full: true })), { classify });
  assertHas(outcome, { state: "failed", reason: "conflict" });
  assert.deepEqual(await outcome.response.json(), { full: true });
  const retryIf = (ruling) => ({ classify: (response) => (response.ok ? undefined : ruling) });
  assertHas(await send(await serve(t, reply(500), ok), retryIf({ retry: true })), { state: "unknown", attempts: 1 });
  assertHas(await send(await serve(t, reply(500), ok), retryIf({ retry: true, applied: false })), {
    state: "succeeded",
    attempts: 2,
  });
  assertHas(await send(await serve(t, ok), { classify: () => new Promise(() => {}), deadlineMs: 300 }), {
    state: "unknown",
  });
});
