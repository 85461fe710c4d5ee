import assert from "node:assert/strict";
import { test } from "node:test";
import { logTo, ResilientFetch } from "resilient-fetch";
import { assertHas, until } from "../support/expect.mjs";
import { events, hang, ok, partly, quick, reply, reset, serve, withLookup } from "../support/server.mjs";

const post = { method: "POST", body: "room 12" };

function gist({ type, kind, httpStatus, finding, reason, result, why, callback, outcome }) {
  if (type === "answer") return [kind, httpStatus, finding ?? reason ?? result].filter(Boolean).join(" ");
  return [type, kind ?? why ?? callback ?? outcome?.state].filter(Boolean).join(" ");
}

function observed(options, ...others) {
  const seen = [];
  const client = new ResilientFetch({ ...quick, ...options, observers: [...others, (event) => seen.push(event)] });
  return { client, seen, story: () => seen.map(gist).join(", ") };
}

test("a doubtful write's story has its look-ups, with what each found", async (t) => {
  const server = await serve(t, withLookup([reply(429), reset], [reply(404), reset, ok]));
  const { client, seen, story } = observed({ lookup: `${server.url}/by-ref/{jobId}` });
  const outcome = await client.send(`${server.url}/book?key=secret`, { ...post, jobId: "a" });
  assert.equal(
    story(),
    "start, request attempt, attempt 429 rate_limited, wait backoff, request attempt, attempt network, " +
      "request lookup, lookup 404 absent, wait lookup, request lookup, lookup network, wait lookup, " +
      "request lookup, lookup 200 applied, end succeeded",
  );
  const ids = (wanted) => seen.filter(({ type }) => type === wanted).map(({ id }) => id);
  assert.deepEqual(ids("answer"), ids("request"));
  assert.equal(new Set(ids("request")).size, 5);
  assertHas(seen[2], outcome.history[0]);
  assert.equal(seen.at(-1).outcome, outcome);
  assert.ok(seen[3].ms > 0);
  assert.ok(seen.every(({ jobId, at }) => jobId === "a" && Math.abs(at - Date.now()) < 60_000));
  assert.doesNotMatch(JSON.stringify(seen), /secret|room 12/);
});

test("hedges, polls, resumes and a lookup function each have their kind", async (t) => {
  const accepted = reply(202, { status: "running" }, { location: "/job", "retry-after-ms": "5" });
  const word = (id) => `id: ${id}\ndata: word\n\n`;
  for (const [handlers, init, expected] of [
    [[hang, ok], { hedge: { afterMs: 300 } }, /request attempt, request hedge, .*hedge 200 succeeded/],
    [[accepted, reply(200, { status: "succeeded" })], { ...post, poll: true }, /wait poll, request poll, poll 200/],
    [
      [events(word(1), reset), events(word(2))],
      { resumable: true },
      /attempt 200 incomplete, (wait resume, )?request resume, resume 200 succeeded/,
    ],
    [[reset], { ...post, lookup: () => ({ state: "applied" }) }, /request lookup, lookup applied/],
  ]) {
    const { client, seen, story } = observed();
    await client.send((await serve(t, ...handlers)).url, init);
    assert.match(story(), expected);
    assert.match(story(), /end succeeded$/);
    const ids = (wanted) => seen.filter(({ type }) => type === wanted).map(({ id }) => id);
    assert.deepEqual(ids("answer").toSorted(), ids("request").toSorted());
  }
});

test("each wait says what it is for", async (t) => {
  const slow = () => serve(t, reply(429, "", { "retry-after-ms": "300" }), ok);
  const causes = ({ seen }) => seen.filter(({ type }) => type === "wait").map(({ why }) => why);

  const [limited, shared, signedIn] = [observed({ maxConcurrent: 1 }), observed(), observed(login())];
  const { url } = await serve(t, ok);
  await Promise.all([limited.client.send(url), limited.client.send(url)]);
  await Promise.all([1, 2].map(() => shared.client.send(url, { ...post, jobId: "a" })));
  await signedIn.client.send((await serve(t, reply(401), ok)).url);
  assert.deepEqual([limited, shared, signedIn].map(causes), [["limit"], ["same_id"], ["refresh"]]);

  const [cooled, server] = [observed({ maxAttempts: 1 }), await slow()];
  await cooled.client.send(server.url);
  await cooled.client.send(server.url);
  assert.deepEqual(causes(cooled), ["cooldown"]);
});

function login() {
  let token = 0;
  return { owner: null, headers: () => ({ authorization: `Bearer ${token}` }), refresh: async () => token++ };
}

test("the end comes after the body, with the outcome that a cut corrected", async (t) => {
  const { client, story } = observed({ maxAttempts: 1 });
  const { promise: cut, resolve: cutNow } = Promise.withResolvers();
  const server = await serve(
    t,
    partly(200, "x".repeat(200_000), (...call) => cut.then(() => reset(...call)), { "content-type": "image/png" }),
  );
  const response = await client.fetch(server.url);
  assert.doesNotMatch(story(), /end/);
  cutNow();
  await assert.rejects(response.text());
  await until(() => story().endsWith("end failed"));
});

test("an abort, a deadline and a mistake all end what they began", async (t) => {
  const server = await serve(t, withLookup([reset], [hang]));
  const init = { ...post, lookup: `${server.url}/{jobId}` };
  const [aborted, late, early, controller] = [observed(), observed(), observed(), new AbortController()];
  const sent = aborted.client.send(server.url, { ...init, signal: controller.signal });
  await until(() => server.calls.length === 2);
  controller.abort();
  await sent;
  assert.match(aborted.story(), /request lookup, lookup doubtful, end unknown$/);
  await late.client.check("a", { lookup: init.lookup, deadlineMs: 100 });
  assert.equal(late.story(), "start, request lookup, lookup timeout, end unknown");
  await early.client.send(server.url, { signal: controller.signal });
  await assert.rejects(early.client.send(server.url, { maxAttempts: 0 }));
  assert.equal(early.story(), "start, end cancelled");
});

test("headers from an observer follow attemptHeaders, and cannot change the job's own", async (t) => {
  const server = await serve(t, withLookup([reset], [ok]));
  const offer = ({ id }) => ({ TraceParent: `span-${id}`, "idempotency-key": "other", "x-attempt": "9" });
  const init = { ...post, jobId: "a", headers: { traceparent: "given" }, lookup: `${server.url}/{jobId}` };
  const { client, seen } = observed({}, offer, () => new Headers({ b3: "1" }));
  await client.send(server.url, init);
  const [send, lookup] = seen.filter(({ type }) => type === "request").map(({ id }) => `span-${id}`);
  assertHas(server.calls[0].headers, { traceparent: send, b3: "1", "idempotency-key": "a", "x-attempt": "1" });
  assertHas(server.calls[1].headers, { traceparent: lookup, "idempotency-key": undefined });
  await client.send(server.url, { ...init, jobId: "b", attemptHeaders: false });
  assert.deepEqual(
    server.calls.slice(2).map(({ headers }) => `${headers.traceparent} ${headers.b3}`),
    ["given undefined", "given undefined"],
  );
});

test("rewrite sees an observer's headers, and what an arrow returns by accident is no header", async (t) => {
  const server = await serve(t, ok);
  const rewrite = (request) => new Request(request, { headers: { signed: [...request.headers.keys()].join() } });
  const accidents = [(event) => event, () => new Map([["a", "b"]]), () => [["a", "b"]], async () => ({ a: "b" })];
  const { client, story } = observed(
    { endpoints: [{ baseUrl: server.url, rewrite }] },
    () => ({ b3: "1" }),
    ...accidents,
  );
  await client.send("/rooms");
  assert.equal(server.calls[0].headers.signed, "b3,x-attempt,x-deadline-ms,x-job-id,x-max-attempts");
  assert.equal(story(), "start, request attempt, attempt 200 succeeded, end succeeded");
});

test("an error in any callback is reported by name", async (t) => {
  const error = new Error("a bug");
  const fail = () => {
    throw error;
  };
  const accepted = reply(202, {}, { location: "/job", "retry-after-ms": "1" });
  for (const [callback, options, handler = ok, init] of [
    ["onStatus", { onStatus: fail }],
    ["onAttempt", { onAttempt: async () => fail() }],
    ["onProgress", { onProgress: fail }],
    ["onGiveUp", { onGiveUp: fail }, reply(400)],
    ["onBreaker", { onBreaker: fail, breaker: { failures: 1 } }, reply(500)],
    ["classify", { classify: fail }],
    ["isLastEvent", { isLastEvent: fail }, events("data: a\n\n")],
    ["headers", { headers: fail, owner: null }],
    ["owner", { owner: fail }],
    ["refresh", { ...login(), refresh: fail }, reply(401)],
    ["fallback", { fallback: fail }, reply(400)],
    ["fleet", { fleet: fail }],
    ["lookup", { lookup: fail }, reset, post],
    ["poll.url", { poll: { url: fail } }, accepted, post],
    ["poll.read", { poll: { read: fail } }, accepted, post],
    ["rewrite", (baseUrl) => ({ endpoints: [{ baseUrl, rewrite: fail }] })],
    ["subscribe", {}],
  ]) {
    const { url } = await serve(t, handler);
    const { client, seen } = observed(typeof options === "function" ? options(url) : options);
    if (callback === "subscribe") client.job("a").subscribe(fail);
    const controller = new AbortController();
    const sent = client.send(callback === "rewrite" ? "/" : url, { ...init, jobId: "a", signal: controller.signal });
    const errors = () => seen.filter(({ type }) => type === "callback_error");
    await until(() => errors().length > 0).catch(() => assert.fail(`${callback} was not reported`));
    controller.abort();
    await sent;
    for (const event of errors()) assertHas(event, { callback, error, jobId: "a" });
  }
});

test("an observer that throws, rejects or offers a bad header changes nothing, and the others hear of it", async (t) => {
  const server = await serve(t, ok);
  for (const observer of [() => assert.fail(), () => Promise.reject(new Error()), () => ({ "bad name": "a" })]) {
    const { client, story } = observed({}, observer);
    assertHas(await client.send(server.url), { state: "succeeded", attempts: 1 });
    assert.match(story(), /callback_error observers.*end succeeded/);
  }
});

test("observers are a constructor's list of functions", () => {
  for (const observers of [console.log, [console], null]) {
    assert.throws(() => new ResilientFetch({ observers }), /"observers" must be a list of functions/);
  }
  assert.throws(() => new ResilientFetch({ observer: [] }), /the nearest is observers/);
  assert.throws(() => new ResilientFetch().with({ observers: [] }), /belongs in the constructor/);
});

test("logTo prints a line for each event, and no credential", async (t) => {
  const [lines, errors] = [[], []];
  const server = await serve(t, reply(429, { error: { code: "slow" } }, { "x-request-id": "req-1" }), reply(401));
  const client = new ResilientFetch({
    ...quick,
    ...login(),
    refresh: () => Promise.reject(new RangeError("Bearer secret")),
    onGiveUp: () => assert.fail("two\nlines"),
    observers: [logTo({ log: (line) => lines.push(line), error: (line) => errors.push(line) })],
  });
  await client.send(`${server.url}/rooms?key=secret`, { jobId: "a" });
  assert.deepEqual(
    lines.map((line) => line.replace(server.url, "").replace(/\d+ ms/, "N ms")),
    [
      "[a] start GET /rooms (read)",
      "[a] attempt 1 GET /rooms",
      "[a] answer 429 refused rate_limited slow in N ms (request id req-1)",
      "[a] wait N ms (backoff)",
      "[a] attempt 2 GET /rooms",
      "[a] answer 401 refused auth in N ms",
      "[a] wait (refresh)",
      "[a] end failed auth (stopped by not_retryable) next: sign_in",
    ],
  );
  assert.deepEqual(errors, ["[a] refresh threw RangeError", "[a] onGiveUp threw AssertionError: two lines"]);
});
