import assert from "node:assert/strict";
import { after as afterAll, test } from "node:test";
import { W3CBaggagePropagator, W3CTraceContextPropagator } from "@opentelemetry/core";
import { gzipSync } from "node:zlib";
import { ResilientFetch } from "resilient-fetch";
import { CORS_ALLOW_HEADERS, CORS_EXPOSE_HEADERS, proxy } from "resilient-fetch/workers";
import { assertHas, rejection, until } from "../support/expect.mjs";
import { events, hang, ok, partly, quick, reply, reset, serve } from "../support/server.mjs";
import { headersOf, rawRequest, startWorker } from "./harness.mjs";

const { url } = await startWorker(
  { after: afterAll },
  `const client = new ResilientFetch({ backoff: { baseMs: 5, maxMs: 20 } });
  export default { fetch(request) {
    const { to, ...init } = JSON.parse(new URL(request.url).searchParams.get("with"));
    return proxy(client, request, to, init);
  } };`,
  { compatibilityFlags: ["enable_request_signal"] },
);
const through = (origin, init) => `${url}/?with=${encodeURIComponent(JSON.stringify({ to: origin.url, ...init }))}`;
const page = () => new ResilientFetch(quick);
const post = { method: "POST", body: "room 1" };

test("the request goes on without the caller's cookies, connection or credentials", async (t) => {
  const origin = await serve(t, ok);
  const headers = {
    authorization: "Bearer user",
    cookie: "session=1",
    connection: "x-private",
    "x-private": "1",
    "proxy-authorization": "Basic 1",
    origin: "http://page.test",
    "x-forwarded-for": "192.0.2.1",
    "cf-aig-max-attempts": "5",
    "x-job-state": "succeeded",
    "content-type": "text/plain",
    "accept-language": "th",
  };
  await rawRequest(through(origin, { headers: { "X-Api-Key": "worker" }, scope: "ann" }), { ...post, headers });
  await until(() => origin.calls.length === 1);
  const [{ headers: sent, body }] = origin.calls;
  assertHas(sent, { "x-api-key": "worker", "content-type": "text/plain", "accept-language": "th" });
  const leaked = Object.keys(headers).filter((name) => sent[name] === headers[name]);
  assert.deepEqual([leaked, `${body}`], [["content-type", "accept-language"], "room 1"]);

  await fetch(through(origin), { headers: { authorization: "Bearer user" } });
  assert.equal(origin.calls[1].headers.authorization, "Bearer user");
});

test("the answer comes back decoded, without the upstream's cookies, CORS or stray claims", async (t) => {
  const own = { "content-encoding": "gzip", "set-cookie": "a=1", "access-control-allow-origin": "*", etag: '"1"' };
  const claims = { "x-job-attempts": "99", "x-job-state": "great", "x-job-reason": "<b>", "x-job-fallback": "true" };
  const response = await fetch(through(await serve(t, reply(200, gzipSync("hello"), { ...own, ...claims }))));
  assert.equal(await response.text(), "hello");
  assertHas(headersOf(response), {
    "set-cookie": undefined,
    "access-control-allow-origin": undefined,
    "x-job-attempts": "1",
    "x-job-state": "succeeded",
    "x-job-reason": undefined,
    "x-job-fallback": undefined,
  });
});

test("an upstream's failed does not clear the doubt of an earlier attempt", async (t) => {
  const origin = await serve(t, reply(500), reply(400, "", { "x-job-state": "failed" }));
  const response = await fetch(through(origin), { method: "PUT", body: "1" });
  assertHas({ status: response.status, ...headersOf(response) }, { status: 502, "x-job-state": "unknown" });
});

test("the page learns the true cause", async (t) => {
  const broke = reply(429, { error: { code: "insufficient_quota" } }, { "x-request-id": "req_1" });
  const origin = await serve(t, broke, reset);
  const outcome = await page().send(through(origin), post);
  assertHas(outcome, {
    state: "failed",
    reason: "quota_exhausted",
    providerCode: "insufficient_quota",
    requestId: "req_1",
  });
  assertHas(await page().send(through(origin), post), { state: "unknown", reason: "network", next: "check_status" });
  assert.equal(origin.calls.length, 2);
});

test("the origin's wait holds the page back", async (t) => {
  const origin = await serve(t, reply(429, "", { "retry-after": "1" }), ok);
  assertHas(await page().send(through(origin), post), { state: "succeeded", attempts: 2 });
  assert.ok(origin.calls[1].at - origin.calls[0].at >= 990);
});

test("the Worker gives up before the page does, so the page hears why", async (t) => {
  const origin = await serve(t, hang);
  assertHas(await page().send(through(origin), { ...post, deadlineMs: 3000 }), { state: "unknown", httpStatus: 504 });
  assert.ok(Number(origin.calls[0].headers["x-deadline-ms"]) <= 2700);
});

test("a generation that may be billed below counts as one above", async (t) => {
  const origin = await serve(t, reset);
  const outcome = await page().send(through(origin, { effect: "generate" }), { ...post, effect: "generate" });
  assertHas(outcome, { state: "failed", possiblyBilled: 2 });
  assert.equal(origin.calls.length, 2);
});

test("a 409 from a ledger below keeps the page asking", async (t) => {
  const origin = await serve(t, reply(409, "", { "x-job-state": "pending" }), ok);
  assertHas(await page().send(through(origin), { ...post, effect: "idempotent" }), { state: "succeeded", attempts: 2 });
});

test("a Worker that has retried for a plain caller says not to retry again", async (t) => {
  const origin = await serve(t, reply(500));
  assertHas(headersOf(await fetch(through(origin))), { "x-job-attempts": "4", "x-should-retry": "false" });
});

test("events pass as they come, and a cut stream is incomplete at the page", async (t) => {
  const delta = 'data: {"object":"chat.completion.chunk","choices":[{"delta":{"content":"a"}}]}\n\n';
  const origin = await serve(
    t,
    events(delta, (call, response) => (origin.cut = () => reset(call, response))),
  );
  const stream = page().stream(through(origin, { effect: "generate" }), { ...post, effect: "generate" });
  const reader = stream[Symbol.asyncIterator]();
  assert.match((await reader.next()).value.data, /"a"/);
  await until(() => origin.cut);
  origin.cut();
  assertHas((await rejection(reader.next())).outcome, { state: "failed", reason: "incomplete" });
  assert.equal(origin.calls.length, 1);
});

test("a plain body that is cut below is not whole above", async (t) => {
  const origin = await serve(t, partly(200, '{"half":', reset));
  assertHas(await page().send(through(origin), { maxAttempts: 2 }), { state: "failed", reason: "incomplete" });
});

test("a caller that goes away takes the upstream's request with it", async (t) => {
  const origin = await serve(t, hang);
  const { vanish } = await rawRequest(through(origin));
  await until(() => origin.calls.length === 1);
  vanish();
  await origin.calls[0].closed;
});

test("a body too large to keep streams through in one attempt", async (t) => {
  const origin = await serve(t, reply(429));
  const response = await fetch(through(origin, { maxReplayBytes: 1000 }), { method: "POST", body: "x".repeat(2e6) });
  assert.deepEqual([response.status, origin.calls.map((call) => call.body.length)], [429, [2e6]]);
});

test("a redirect is handed back, so the Worker's key goes nowhere else", async (t) => {
  const elsewhere = await serve(t, ok);
  const origin = await serve(t, reply(302, "", { location: elsewhere.url }));
  const response = await fetch(through(origin, { headers: { "x-api-key": "worker" } }), { redirect: "manual" });
  assert.deepEqual([response.status, elsewhere.calls.length], [302, 0]);
});

test("two users with one key get two keys upstream, and each keeps theirs", async (t) => {
  const origin = await serve(t, ok);
  for (const scope of ["ann", "bao", "ann"]) {
    await fetch(through(origin, { scope }), { ...post, headers: { "idempotency-key": "k" } });
  }
  const [ann, bao, annAgain] = origin.calls.map((call) => call.headers["idempotency-key"]);
  assert.match(ann, /^[0-9a-f]{64}$/);
  assert.deepEqual([ann === bao, ann === annAgain], [false, true]);
});

test("a header that cannot be sent on is a 400 that names it", async (t) => {
  const origin = await serve(t, ok);
  assert.equal(
    (await fetch(through(origin), { ...post, headers: { "idempotency-key": "k".repeat(256) } })).status,
    400,
  );
  const response = await fetch(through(origin), { headers: { "x-guest": Buffer.from("สมชาย").toString("latin1") } });
  assert.match((await response.json()).detail, /x-guest/);
  assert.equal(origin.calls.length, 0);
});

test("a write whose credentials are replaced needs a scope, however they are replaced", async (t) => {
  const origin = await serve(t, ok);
  const incoming = () => new Request("http://127.0.0.1/", post);
  const headers = { authorization: "Bearer worker" };
  const pooled = new ResilientFetch({ endpoints: [{ baseUrl: origin.url, keys: ["worker"] }] });
  for (const [client, to, init] of [
    [page(), origin.url, { headers }],
    [page(), `${origin.url}?key=1`],
    [pooled, "/a"],
  ]) {
    await assert.rejects(proxy(client, incoming(), to, init), { name: "TypeError", message: /"scope"/ });
  }
  assert.equal(origin.calls.length, 0);
  assert.equal(
    (await proxy(new ResilientFetch({ effect: "generate" }), incoming(), origin.url, { headers })).status,
    200,
  );
  assert.equal((await proxy(page(), new Request("http://127.0.0.1/"), origin.url, { headers })).status, 200);
  await assert.rejects(proxy(page(), incoming(), origin.url, { deadline: 1 }), {
    name: "TypeError",
    message: /deadline/,
  });
});

test("credentials are known by the client's rule, and the caller's account goes with them", async (t) => {
  const origin = await serve(t, ok);
  const callers = { "private-token": "user", "x-badge": "user", "stripe-account": "acct_1", "x-page-token": "2" };
  const incoming = (query = "") => new Request(`http://127.0.0.1/${query}`, { ...post, headers: callers });
  const client = (options) => new ResilientFetch({ credentialNames: ["X-Badge"], ...options });
  const passed = () => Object.keys(callers).filter((name) => origin.calls.at(-1).headers[name] === callers[name]);
  for (const [options, query, init] of [
    [{}, "", { headers: { "X-Vault-Token": "worker" } }],
    [{}, "", { headers: { "x-badge": "worker" } }],
    [{}, "?accessToken=worker", {}],
    [{ headers: { "x-pass": "worker" } }, "", {}],
    [{ headers: () => ({ "x-pass": "worker" }), owner: null }, "", {}],
  ]) {
    await assert.rejects(proxy(client(options), incoming(), origin.url + query, init), /"scope"/);
    await proxy(client(options).with({ scope: "ann" }), incoming(), origin.url + query, init);
    assert.deepEqual(passed(), ["x-page-token"]);
  }
  await proxy(client(), incoming("?accessToken=user"), `${origin.url}?accessToken=user`);
  assert.deepEqual(passed(), Object.keys(callers));
});

test("a caller's header does not stand in for one that the client adds", async (t) => {
  const origin = await serve(t, ok);
  for (const headers of [{ "x-pass": "worker" }, () => ({ "x-pass": "worker" })]) {
    const request = new Request("http://127.0.0.1/", { headers: { "x-pass": "caller" } });
    await proxy(new ResilientFetch({ headers, owner: null }), request, origin.url);
  }
  assert.deepEqual(
    origin.calls.map((call) => call.headers["x-pass"]),
    ["worker", "worker"],
  );
});

test("the CORS lists hold every header that a client sends and that a reply adds", async (t) => {
  const origin = await serve(t, ok);
  await fetch(origin.url, post);
  // What OpenTelemetry's default propagators write.
  const traceHeaders = [new W3CTraceContextPropagator(), new W3CBaggagePropagator()].flatMap((it) => it.fields());
  const observers = [() => Object.fromEntries(traceHeaders.map((name) => [name, "a"]))];
  await new ResilientFetch({ observers }).send(origin.url, post);
  const cut = await serve(t, events("id: 1\ndata: a\n\n", reset), reply(204));
  await page().send(cut.url, { resumable: true });
  const sent = Object.keys({ ...origin.calls[1].headers, ...cut.calls[1].headers }).filter(
    (name) => !(name in origin.calls[0].headers) && name !== "pragma" && name !== "cache-control",
  );
  assert.deepEqual(sent.toSorted(), CORS_ALLOW_HEADERS.split(", ").toSorted());

  const refusing = await serve(
    t,
    reset,
    reply(429, { error: { code: "slow" } }, { "retry-after": "999", "request-id": "1" }),
  );
  const response = await proxy(page(), new Request(origin.url, post), refusing.url, { effect: "generate" });
  const added = [...response.headers.keys()].filter((name) => /^x-|^retry/.test(name));
  assert.equal(added.length, 8);
  assert.deepEqual(
    added.filter((name) => !CORS_EXPOSE_HEADERS.split(", ").includes(name)),
    [],
  );
});

test("a caller's request moves to another provider, with its key and model", async (t) => {
  const [first, standby] = [await serve(t, reply(429)), await serve(t, ok)];
  const other = { baseUrl: standby.url, weight: 0, keys: ["k"], keyHeader: "x-api-key", model: "other-large" };
  const client = new ResilientFetch({ endpoints: [{ baseUrl: first.url }, other] });
  const body = '{"model":"large"}';
  const headers = { "content-type": "application/json", "content-length": `${body.length}` };
  const request = new Request("http://127.0.0.1/", { method: "POST", body, headers });
  assert.deepEqual(await (await proxy(client, request, "/chat", { effect: "generate" })).json(), { ok: true });
  assert.equal(`${first.calls[0].body}`, body);
  assert.equal(`${standby.calls[0].body}`, '{"model":"other-large"}');
  assert.equal(standby.calls[0].headers["x-api-key"], "k");
});
