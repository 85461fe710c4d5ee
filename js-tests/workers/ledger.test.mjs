import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after as afterAll, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ResilientFetch } from "resilient-fetch";
import { CORS_EXPOSE_HEADERS, idempotent } from "resilient-fetch/workers";
import { assertHas, until } from "../support/expect.mjs";
import { quick, serve } from "../support/server.mjs";
import { headersOf, persisted, rawRequest, sqlite, startWorker } from "./harness.mjs";
import { OPEN_LEDGER, queryLedger } from "./open-ledger.mjs";

// The handler asks the test's server what to do, so that server's record is the count of its runs.
const SOURCE = `${OPEN_LEDGER}
  const errors = [];
  const broken = { idFromName: (name) => name, get: () => ({ fetch: () => Promise.reject(new Error("down")) }) };
  /** Carries each order out, and loses every other answer. */
  const lossy = (count = 0) => ({
    idFromName: (name) => env.LEDGER.idFromName(name),
    get: (id) => ({ async fetch(...args) {
      const response = await env.LEDGER.get(id).fetch(...args);
      if (count++ % 2 === 0) throw new Error("lost");
      return response;
    } }),
  });
  async function handler(request) {
    const body = await request.arrayBuffer();
    const response = await fetch(request.headers.get("x-origin"), { method: "POST", body, redirect: "manual" });
    if (response.status === 599) throw new Error("the handler broke");
    return response;
  }
  export default { async fetch(request, _, ctx) {
    const { pathname, searchParams } = new URL(request.url);
    const { lasting, via, ...given } = JSON.parse(request.headers.get("x-options") ?? "{}");
    const options = { scope: "ann", onError: (error) => errors.push(error.message), ...given, ...(lasting && { ctx }) };
    const ledger = via === "broken" ? broken : via === "lossy" ? lossy() : env.LEDGER;
    if (pathname === "/errors") return Response.json(errors.splice(0));
    if (pathname === "/sql") return runSql(request);
    if (pathname === "/status") return idempotent.status(ledger, searchParams.get("id"), options);
    return idempotent(ledger, request, handler, options);
  } };`;
const BINDINGS = { durableObjects: { LEDGER: sqlite("OpenLedger") } };

function api(url) {
  const headers = (key, origin, options) => ({
    ...(key !== undefined && { "idempotency-key": key }),
    "x-origin": origin?.url,
    "x-options": JSON.stringify(options ?? {}),
  });
  return {
    url,
    headers,
    post: (key, origin, { body = "room 1", path = "/book", method = "POST", ...options } = {}) =>
      fetch(url + path, { method, body, headers: headers(key, origin, options), redirect: "manual" }),
    status: (key, options) =>
      fetch(`${url}/status?id=${encodeURIComponent(key)}`, { headers: headers(undefined, undefined, options) }),
    sql: (book, query) => queryLedger(url, book, query),
  };
}

const answers =
  (status, body = "", headers = {}) =>
  (_, response) =>
    response.writeHead(status, headers).end(body);
const booked = answers(201, '{"booking":7}', { "content-type": "application/json", location: "/bookings/7" });
const shown = async (pending) => {
  const response = await pending;
  return [response.status, response.headers.get("x-job-state"), await response.text()];
};
const stateOf = async (pending) => (await shown(pending)).slice(0, 2);

const { url, post, status, headers, sql } = api((await startWorker({ after: afterAll }, SOURCE, BINDINGS)).url);

test("the handler runs once, and repeats and look-ups get its answer", async (t) => {
  const origin = await serve(t, booked);
  assert.deepEqual(await stateOf(status("once")), [404, null]);
  assert.deepEqual(await shown(post("once", origin)), [201, null, '{"booking":7}']);
  const again = await post("once", origin);
  assertHas(headersOf(again), { location: "/bookings/7", "idempotent-replayed": "true" });
  assert.deepEqual(await shown(again), [201, "succeeded", '{"booking":7}']);
  assert.deepEqual(await shown(status("once")), [200, "succeeded", '{"booking":7}']);
  assert.deepEqual(
    origin.calls.map((call) => `${call.body}`),
    ["room 1"],
  );
});

test("of 30 copies at once one runs, and the rest are told that it is running", async (t) => {
  const origin = await serve(t, (call, response) => (origin.finish = () => booked(call, response)));
  const seen = [];
  const copies = Array.from({ length: 30 }, async () => seen.push(await stateOf(post("copies", origin))));
  await until(() => seen.length === 29 && origin.finish);
  assert.deepEqual(await stateOf(status("copies")), [202, "pending"]);
  origin.finish();
  await Promise.all(copies);
  assert.deepEqual(seen, [...Array.from({ length: 29 }, () => [409, "pending"]), [201, null]]);
  assert.equal(origin.calls.length, 1);
});

test("another body, path, query or method under a used key is a 422", async (t) => {
  const origin = await serve(t, booked);
  await post("used", origin);
  for (const change of [{ body: "room 2" }, { path: "/cancel" }, { path: "/book?x=1" }, { method: "PATCH" }]) {
    assert.deepEqual(await stateOf(post("used", origin, change)), [422, "failed"]);
  }
  assert.equal(origin.calls.length, 1);
});

test("a form's boundary is not a difference, but one byte of its file is", async (t) => {
  const origin = await serve(t, booked);
  const form = (byte) => {
    const body = new FormData();
    body.set("guest", "Ánh");
    body.set("passport", new Blob([new Uint8Array([0x80, byte, 0xff])]), "scan.png");
    return { body };
  };
  const statuses = [];
  for (const byte of [0x81, 0x81, 0x82]) statuses.push((await post("form", origin, form(byte))).status);
  assert.deepEqual([statuses, origin.calls.length], [[201, 201, 422], 1]);
});

test("a boundary is found however it is written, and only in a multipart type", async (t) => {
  const origin = await serve(t, booked);
  const send = async (key, boundary, type) => {
    const given = { ...headers(key, origin), "content-type": type.replace("*", boundary) };
    const body = `--${boundary}\r\n\r\nroom 1\r\n--${boundary}--\r\n`;
    return (await fetch(`${url}/book`, { method: "POST", body, headers: given })).status;
  };
  for (const [type, repeat] of [
    ['Multipart/Mixed;charset=utf-8; BOUNDARY="*" ;x=1', 201],
    ["multipart/form-data; xboundary=*", 422],
    ["text/plain; boundary=*", 422],
  ]) {
    assert.deepEqual([await send(type, "one", type), await send(type, "the other", type)], [201, repeat], type);
  }
});

const fingerprintOf = async (pending) => (await pending).headers.get("x-job-fingerprint");

test("a look-up names the request that holds the key, to its own scope alone", async (t) => {
  const origin = await serve(t, (call, response) => (origin.finish = () => booked(call, response)));
  const first = post("named", origin);
  await until(() => origin.finish);
  const running = await fingerprintOf(status("named"));
  origin.finish();
  await first;
  assert.match(running, /^[0-9a-f]{64}$/);
  assert.equal(await fingerprintOf(status("named")), running);
  assert.equal(await fingerprintOf(status("named", { scope: "bao" })), null);
  assert.equal(await fingerprintOf(post("named", origin, { body: "room 2" })), null);
  assert.ok(CORS_EXPOSE_HEADERS.split(", ").includes("x-job-fingerprint"));
});

/** A new client, as after a reload, takes up a booking. `posts` counts its sends. */
async function resume(jobId, body, origin, options) {
  let posts = 0;
  const client = new ResilientFetch({
    ...quick,
    fetch(input, init) {
      posts += init.method === "POST";
      return fetch(input, { ...init, headers: { ...init.headers, ...headers(undefined, origin, options) } });
    },
  });
  const init = { method: "POST", body, jobId, resume: true, lookup: "/status?id={jobId}" };
  return { ...(await client.send(`${url}/book`, init)), posts };
}

test("resuming with an edited request is a key conflict, and with the same one a success", async (t) => {
  const origin = await serve(t, booked);
  const form = (room) => {
    const body = new FormData();
    body.set("room", room);
    return body;
  };
  for (const [key, encode] of Object.entries({ "resumed-text": String, "resumed-form": form })) {
    await post(key, origin, { body: encode("phòng 1") });
    assertHas(await resume(key, encode("phòng 1"), origin), { state: "succeeded", posts: 0 });
    assertHas(await resume(key, encode("phòng 2"), origin), { reason: "key_conflict", next: "check_status", posts: 1 });
  }
  assert.equal(origin.calls.length, 2);
});

test("resuming with an edited request is a key conflict while the first is still running", async (t) => {
  const origin = await serve(t, (call, response) => (origin.finish = () => booked(call, response)));
  const first = post("resumed-early", origin);
  await until(() => origin.finish);
  assertHas(await resume("resumed-early", "room 2", origin), { reason: "key_conflict", posts: 1 });
  origin.finish();
  assert.deepEqual([(await first).status, origin.calls.length], [201, 1]);
});

test("a key in its last minute invites no send, which could arrive after it has expired", async (t) => {
  const [origin, options] = [await serve(t, booked), { ttlMs: 59_000 }];
  await post("last-minute", origin, options);
  assert.equal(await fingerprintOf(status("last-minute")), null);
  assertHas(await resume("last-minute", "room 2", origin, options), { posts: 0 });
});

test("a quoted key is the bare key; a missing, oversized or foreign one is a 400", async (t) => {
  const origin = await serve(t, booked);
  for (const key of ['"spelled"', "spelled", "spelled, spelled"]) assert.equal((await post(key, origin)).status, 201);
  for (const key of [undefined, "", '""', "k".repeat(256), "clé"]) {
    const response = await post(key, origin);
    assert.equal(response.status, 400);
    assert.match((await response.json()).detail, /Idempotency-Key header must be 1 to 255/);
  }
  assert.equal(origin.calls.length, 1);
  assert.equal((await post("k".repeat(255), origin)).status, 201);
  assert.equal((await status("k".repeat(256))).status, 404);
});

test("a read or a preflight needs no key", async (t) => {
  const origin = await serve(t, booked);
  for (const method of ["GET", "OPTIONS"]) await post(undefined, origin, { method, body: null });
  assert.equal(origin.calls.length, 2);
});

test("a body past the limit is a 413, with or without a length", async (t) => {
  const origin = await serve(t, booked);
  const given = { method: "POST", headers: headers("large", origin, { maxRequestBytes: 10 }), duplex: "half" };
  for (const body of ["x".repeat(11), new Blob(["x".repeat(11)]).stream()]) {
    assert.equal((await fetch(url, { ...given, body })).status, 413);
  }
  assert.equal((await fetch(url, { ...given, body: "x".repeat(10) })).status, 201);
});

test("one user can neither read nor block another's key", async (t) => {
  const origin = await serve(t, answers(201, "for ann"), answers(201, "for bảo"));
  await post("shared", origin);
  assert.equal((await status("shared", { scope: "bao" })).status, 404);
  assert.equal(await (await post("shared", origin, { scope: "bao" })).text(), "for bảo");
  assert.equal(await (await status("shared")).text(), "for ann");
});

test("a refusal releases the key, for a corrected request too", async (t) => {
  const origin = await serve(t, answers(503, "", { "retry-after": "1" }), answers(409, "taken"), booked);
  assert.equal((await post("refused", origin)).status, 503);
  assert.deepEqual(await shown(post("refused", origin)), [409, null, "taken"]);
  assert.equal((await status("refused")).status, 404);
  assert.equal((await post("refused", origin, { body: "room 2" })).status, 201);
});

test("a handler that throws or answers 500 is not run again, and its status is unknown", async (t) => {
  const origin = await serve(t, answers(599), answers(500, "oops"), booked);
  assert.deepEqual(await stateOf(post("threw", origin)), [502, "unknown"]);
  assert.deepEqual(await stateOf(post("threw", origin)), [502, "unknown"]);
  assert.deepEqual(await (await fetch(`${url}/errors`)).json(), ["the handler broke"]);
  assert.deepEqual(await shown(post("500", origin)), [500, null, "oops"]);
  assert.deepEqual(await shown(post("500", origin)), [500, "unknown", "oops"]);
  for (const key of ["threw", "500"]) assert.deepEqual(await stateOf(status(key)), [502, "unknown"]);
  assert.equal(origin.calls.length, 2);
});

test("a handler that is cut off leaves its key doubtful", async (t) => {
  const origin = await serve(t, () => {});
  const given = { method: "POST", body: "room 1", headers: headers("cut", origin, { leaseMs: 300 }) };
  const { vanish } = await rawRequest(`${url}/book`, given);
  await until(() => origin.calls.length === 1);
  vanish();
  await until(async () => (await stateOf(status("cut")))[1] === "unknown");
  assert.deepEqual([await stateOf(post("cut", origin)), origin.calls.length], [[502, "unknown"], 1]);
});

test("with ctx, a handler outlives both its caller and its first lease", async (t) => {
  const origin = await serve(t, (call, response) => (origin.finish = () => booked(call, response)));
  const given = { method: "POST", body: "room 1", headers: headers("kept", origin, { leaseMs: 1500, lasting: true }) };
  const { vanish } = await rawRequest(`${url}/book`, given);
  await until(() => origin.finish);
  vanish();
  await sleep(1700);
  assert.deepEqual(await stateOf(status("kept")), [202, "pending"]);
  origin.finish();
  await until(async () => (await shown(status("kept")))[0] === 200);
});

test("a key expires, and an empty ledger deletes its database", async (t) => {
  const origin = await serve(t, booked);
  const options = { scope: "brief", ttlMs: 200 };
  await post("brief", origin, options);
  await until(
    async () => (await sql(["scope", "brief"], "SELECT 1 FROM sqlite_master WHERE name = 'ledger'")).length === 0,
  );
  assert.equal((await status("brief", options)).status, 404);
  assert.equal((await post("brief", origin, { ...options, body: "room 2" })).status, 201);
  assert.equal(origin.calls.length, 2);
});

test("cookies and the scope are not stored", async (t) => {
  const origin = await serve(t, answers(200, "ok", { "set-cookie": "session=secret" }));
  const options = { scope: "Bearer secret" };
  assert.equal((await post("cookie", origin, options)).headers.get("set-cookie"), "session=secret");
  assert.equal((await post("cookie", origin, options)).headers.get("set-cookie"), null);
  const rows = await sql(["scope", options.scope], "SELECT * FROM ledger");
  assert.equal(rows.length, 1);
  assert.doesNotMatch(JSON.stringify(rows), /secret/);
});

test("a credential in an answer reaches only the first caller", async (t) => {
  const secrets = { "x-refresh-token": "1", "x-badge": "2" };
  const origin = await serve(t, answers(200, "ok", { ...secrets, "access-control-allow-credentials": "true" }));
  const options = { credentialNames: ["X-Badge"] };
  assertHas(headersOf(await post("token", origin, options)), secrets);
  assertHas(headersOf(await post("token", origin, options)), {
    "x-refresh-token": undefined,
    "x-badge": undefined,
    "access-control-allow-credentials": "true",
  });
});

test("an answer that cannot be kept reaches its caller whole, and repeats still learn that it was applied", async (t) => {
  const cases = {
    huge: ["x".repeat(3_000_000), {}],
    stream: ["data: 1\n\n", { "content-type": "text/event-stream" }],
  };
  for (const [key, [body, own]] of Object.entries(cases)) {
    const origin = await serve(t, answers(200, body, own));
    assert.equal((await (await post(key, origin)).text()).length, body.length);
    assert.deepEqual(await shown(post(key, origin)), [204, "succeeded", ""]);
    assert.deepEqual([await shown(status(key)), origin.calls.length], [[200, "succeeded", ""], 1]);
  }
});

test("whatever the handler's success looks like, a client's look-up finds it applied", async (t) => {
  const page = answers(200, "<p>Booked</p>", { "content-type": "text/html" });
  for (const [key, answer] of Object.entries({
    page,
    empty: answers(204),
    moved: answers(303, "", { location: "/b" }),
  })) {
    await post(key, await serve(t, answer));
    const outcome = await new ResilientFetch().check(key, { lookup: `${url}/status?id={jobId}`, deadlineMs: 5000 });
    assert.equal(outcome.state, "succeeded", key);
  }
});

test("lost answers from the ledger change nothing; with no ledger nothing runs and nothing is promised", async (t) => {
  const origin = await serve(t, booked);
  assert.equal((await post("lossy", origin, { via: "lossy" })).status, 201);
  assert.equal((await status("lossy")).status, 200);
  assert.deepEqual(await stateOf(post("no-ledger", origin, { via: "broken" })), [502, "unknown"]);
  assert.deepEqual([await (await fetch(`${url}/errors`)).json(), origin.calls.length], [["down"], 1]);
});

test("a client reaches the same verdicts when CORS hides every header", async (t) => {
  const origin = await serve(t, booked, answers(599), () => {});
  const hiding = async (input, init) => {
    const response = await fetch(input, init);
    return new Response(response.body, { status: response.status, headers: { "content-type": "application/json" } });
  };
  const send = (jobId, body) =>
    new ResilientFetch({ ...quick, fetch: hiding }).send(`${url}/book`, {
      method: "POST",
      body,
      jobId,
      headers: headers(undefined, origin),
    });
  await send("hidden", "room 1");
  assertHas(await send("hidden", "room 2"), { state: "failed", reason: "key_conflict" });
  assertHas(await send("hidden-threw", "room 1"), { state: "unknown" });
  const { vanish } = await rawRequest(`${url}/book`, { method: "POST", body: "1", headers: headers("busy", origin) });
  await until(() => origin.calls.length === 3);
  assertHas(await send("busy", "1"), { state: "pending" });
  vanish();
  await (await fetch(`${url}/errors`)).text();
});

test("rows that version 1 wrote are still understood", async (t) => {
  const origin = await serve(t, booked);
  const options = { scope: "fixture" };
  await sql(["scope", "fixture"], readFileSync(new URL("fixtures/ledger-v1.sql", import.meta.url), "utf8"));
  // The object was made before its table, and notices it at its first write.
  await post("first", await serve(t, booked), options);
  assert.deepEqual(await shown(post("applied", origin, options)), [201, "succeeded", '{"booking":1}']);
  assert.deepEqual(await stateOf(post("applied", origin, { ...options, body: "room 2" })), [422, "failed"]);
  const form = { method: "POST", body: "--b\r\n\r\nroom 1\r\n--b--\r\n" };
  const formHeaders = { ...headers("form", origin, options), "content-type": "multipart/form-data; boundary=b" };
  assert.deepEqual(await stateOf(fetch(`${url}/book`, { ...form, headers: formHeaders })), [204, "succeeded"]);
  const expected = { accepted: 202, running: 409, lapsed: 502, doubtful: 502, "from-a-later-release": 502 };
  for (const [key, code] of Object.entries(expected))
    assert.equal((await post(key, origin, options)).status, code, key);
  assert.equal(origin.calls.length, 0);
  for (const key of ["released", "expired"]) assert.equal((await post(key, origin, options)).status, 201, key);
});

test("the ledger survives a restart of workerd", async (t) => {
  const [origin, data] = [await serve(t, booked, () => {}), persisted()];
  const first = await startWorker(undefined, SOURCE, BINDINGS, data);
  await api(first.url).post("done", origin);
  const interrupted = api(first.url)
    .post("interrupted", origin, { leaseMs: 300 })
    .catch(() => {});
  await until(() => origin.calls.length === 2);
  await first.miniflare.dispose();
  await interrupted;

  const second = api((await startWorker(t, SOURCE, BINDINGS, data)).url);
  assert.deepEqual(await shown(second.post("done", origin)), [201, "succeeded", '{"booking":7}']);
  await until(async () => (await stateOf(second.post("interrupted", origin)))[1] === "unknown");
  assert.equal(origin.calls.length, 2);
});

test("a wrong argument is a TypeError that names it, in plain Node too", async () => {
  const ledger = { idFromName: assert.fail, get: assert.fail };
  const request = new Request("http://127.0.0.1/", { method: "POST", headers: { "idempotency-key": "k" } });
  const wrong = [
    [undefined, /"scope" must be a string/],
    [{ scope: "" }, /"scope"/],
    [{ scope: 7 }, /"scope"/],
    [{ scope: "a", ttl: 1 }, /"ttl" is unknown/],
    [{ scope: "a", ttlMs: Infinity }, /"ttlMs"/],
    [{ scope: "a", credentialNames: "x-badge" }, /"credentialNames"/],
    [{ scope: "a", ctx: {} }, /"ctx"/],
  ];
  for (const [options, message] of wrong) {
    await assert.rejects(idempotent(ledger, request, assert.fail, options), { name: "TypeError", message });
    await assert.rejects(idempotent.status(ledger, "k", options), { name: "TypeError", message });
  }
  await assert.rejects(idempotent(undefined, request, assert.fail, { scope: "a" }), /Durable Object binding/);
});
