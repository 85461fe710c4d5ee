import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { createRequire } from "node:module";
import { test } from "node:test";
import { inspect } from "node:util";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { runModule } from "../support/child.mjs";
import { assertHas, rejection } from "../support/expect.mjs";
import { ok, partly, quick, reply, reset, serve } from "../support/server.mjs";

const client = new ResilientFetch(quick);

test("every body type is replayed to the byte, though the caller changes it", async (t) => {
  const bytes = () => new Uint8Array([1, 2, 255, 0]);
  const form = new FormData();
  form.set("file", new Blob([bytes()]), "a.bin");
  for (const [body, expected, spoil] of [
    ["phòng 12", Buffer.from("phòng 12")],
    [new Blob([bytes()], { type: "image/png" }), bytes()],
    [bytes().buffer, bytes(), (buffer) => new Uint8Array(buffer).fill(9)],
    [new DataView(bytes().buffer, 1, 2), [2, 255], (view) => view.setUint8(0, 9)],
    [new URLSearchParams("a=1&b=é"), Buffer.from("a=1&b=%C3%A9"), (params) => params.set("a", "9")],
    [ReadableStream.from([bytes(), bytes()]), [...bytes(), ...bytes()]],
    [form, undefined],
  ]) {
    const server = await serve(t, reply(429), ok);
    const sent = client.send(server.url, { method: "POST", body });
    spoil?.(body);
    assert.equal((await sent).state, "succeeded");
    const [first, second] = server.calls;
    assert.deepEqual([second.body, second.headers["content-type"]], [first.body, first.headers["content-type"]]);
    if (expected) assert.deepEqual([...first.body], [...expected]);
    else
      assert.deepEqual(
        await (await new Response(second.body, { headers: second.headers }).formData()).get("file").bytes(),
        bytes(),
      );
  }
});

test("a Request is sent twice with the same bytes and headers", async (t) => {
  const server = await serve(t, reply(429), ok);
  const response = await client.fetch(
    new Request(server.url, { method: "POST", body: "abc", headers: { "idempotency-key": "k1" } }),
  );
  assert.equal(outcomeOf(response).jobId, "k1");
  assert.deepEqual(
    server.calls.map((call) => `${call.body} ${call.headers["idempotency-key"]}`),
    ["abc k1", "abc k1"],
  );
});

test("a Request over the replay limit is sent whole, once", async (t) => {
  const server = await serve(t, reply(429), ok);
  const outcome = await client.send(new Request(server.url, { method: "POST", body: "abcdef" }), { maxReplayBytes: 3 });
  assertHas(outcome, { state: "failed", stoppedBy: "body_not_replayable" });
  assert.deepEqual(
    server.calls.map((call) => `${call.body}`),
    ["abcdef"],
  );
});

test("a 2 GB stream gets one attempt in bounded memory", async () => {
  const printed = await runModule(`import { ResilientFetch } from "resilient-fetch";
    import { createServer } from "node:http";
    let [made, received, peak] = [0, 0, 0];
    const server = createServer((request, response) =>
      request.on("data", (chunk) => (received += chunk.length)).on("end", () => response.writeHead(429).end()));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    const body = new ReadableStream({ pull(controller) {
      if (made++ === 2048) return controller.close();
      if (made % 256 === 0) { gc(); peak = Math.max(peak, process.memoryUsage().arrayBuffers); }
      controller.enqueue(new Uint8Array(2 ** 20));
    } });
    const { attempts, stoppedBy } = await new ResilientFetch({ deadlineMs: Infinity }).send("http://127.0.0.1:" + server.address().port, { method: "POST", body });
    server.close();
    console.log(JSON.stringify({ attempts, stoppedBy, received, peak }));`);
  const result = JSON.parse(printed);
  assertHas(result, { attempts: 1, stoppedBy: "body_not_replayable", received: 2 ** 31 });
  assert.ok(result.peak < 400e6, printed);
});

test("attempt headers count the sends of one job", async (t) => {
  const server = await serve(t, reply(429), ok);
  const { jobId } = await client.send(server.url, { method: "POST", deadlineMs: 5000 });
  assert.match(jobId, /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  assertHas(server.calls[1].headers, {
    "x-job-id": jobId,
    "idempotency-key": jobId,
    "x-attempt": "2",
    "x-max-attempts": "4",
  });
  assert.ok(server.calls[1].headers["x-deadline-ms"] < 5000);
  await client.send(server.url);
  await client.send(server.url, { method: "POST", attemptHeaders: false });
  await client.send(server.url, {
    method: "POST",
    attemptHeaders: false,
    effect: "idempotent",
    idempotencyHeader: "X-Key",
    jobId: "a",
  });
  assert.deepEqual(
    server.calls.slice(2).map(({ headers }) => [headers["x-attempt"], headers["idempotency-key"], headers["x-key"]]),
    [
      ["1", undefined, undefined],
      [undefined, undefined, undefined],
      [undefined, undefined, "a"],
    ],
  );
});

test("an effect in the constructor leaves a GET a read", async (t) => {
  const server = await serve(t, reply(500));
  for (const effect of ["write", () => "write"]) {
    const writer = new ResilientFetch({ ...quick, effect });
    assertHas(await writer.send(server.url), { state: "failed", attempts: 4 });
    assertHas(await writer.send(server.url, { effect }), { state: "unknown", attempts: 1 });
    assertHas(await writer.send(server.url, { method: "PUT" }), { state: "unknown", attempts: 1 });
  }
});

test("every other field of init reaches fetch, and no option does", async () => {
  const extras = {
    credentials: "include",
    redirect: "manual",
    cache: "no-store",
    cf: { cacheTtl: 1 },
    next: { revalidate: 2 },
    dispatcher: {},
  };
  let seen;
  await client.fetch("http://127.0.0.1/", {
    ...extras,
    maxAttempts: 2,
    jobId: undefined,
    fetch: async (_, init) => ((seen = init), new Response()),
  });
  assertHas(seen, { ...extras, maxAttempts: undefined, fetch: undefined });
});

test("the response is intact, and so is its clone", async (t) => {
  const server = await serve(
    t,
    reply(302, "", { location: "/there" }),
    reply(201, "made", { "content-type": "text/x", "set-cookie": ["a=1", "b=2"] }),
  );
  const response = await client.fetch(server.url);
  for (const copy of [response.clone(), response]) {
    assertHas(copy, {
      url: `${server.url}/there`,
      redirected: true,
      type: "basic",
      status: 201,
      statusText: "Created",
      ok: true,
    });
    assert.deepEqual(copy.headers.getSetCookie(), ["a=1", "b=2"]);
    assertHas(await copy.blob(), { type: "text/x", size: 4 });
    assert.equal(outcomeOf(copy).state, "succeeded");
  }
});

test("send retries a cut body and refuses one that is too large", async (t) => {
  assertHas(await client.send((await serve(t, partly(200, "{", reset), ok)).url), { state: "succeeded", attempts: 2 });
  const large = await serve(t, reply(200, "x".repeat(2000)));
  assertHas(await client.send(large.url, { maxBodyBytes: 1999 }), {
    state: "failed",
    reason: "too_large",
    attempts: 1,
  });
  assertHas(await client.send(large.url, { maxBodyBytes: 2000 }), { state: "succeeded" });
  assertHas(await client.send(large.url, { maxBodyBytes: 1, method: "POST" }), {
    state: "succeeded",
    reason: "too_large",
  });
});

test("discarded bodies are cancelled, and the cancel is not awaited", async () => {
  let cancelled = 0;
  const body = () =>
    new ReadableStream({
      pull: (controller) => controller.enqueue(new Uint8Array(9000)),
      cancel: () => (cancelled++, new Promise(() => {})),
    });
  const response = await client.fetch("http://127.0.0.1/", {
    fetch: async () => new Response(body(), { status: 503 }),
  });
  assert.deepEqual([response.status, cancelled], [503, 3]);
  await response.body.cancel();
});

test("a caller's mistake is a TypeError that names it and quotes no secret, with nothing sent", async (t) => {
  const server = await serve(t, ok);
  for (const [init, name, url = server.url] of [
    ...Object.entries({
      deadlineMs: -1,
      attemptTimeoutMs: NaN,
      maxAttempts: 1.5,
      effect: "wrte",
      jobId: "é",
      lookup: "/no-id",
      resume: 1,
      settleMs: "5",
      classify: 1,
      attemptHeaders: "yes",
      idempotencyHeader: "a b",
      parent: {},
      redirect: "sideways",
      signal: {},
      method: "CONNECT",
      onStatus: null,
      breaker: true,
    }).map(([key, value]) => [{ [key]: value }, key]),
    [{ backoff: { base: 1 } }, "backoff.base"],
    [{ backoff: { jitter: "some" } }, "backoff.jitter"],
    [{ jobID: "a" }, "jobId"],
    [{ deadline: 1 }, "deadlineMs"],
    [{ maxAttemps: 1 }, "maxAttempts"],
    [{ effect: () => "wrte", method: "POST" }, "effect"],
    [{ method: "POST", lookup: "/{jobId}", attemptHeaders: false }, "lookup"],
    [{ headers: { Authorization: "Bearer secret\nX: y" } }, "Authorization"],
    [{ headers: { "Authorization: Bearer secret": "" } }, "Authorization"],
    [{ headers: { "transfer-encoding": "secret" } }, "header"],
    [{ body: "secret" }, "body"],
    [{ method: "POST", body: { secret: 1 } }, "JSON.stringify"],
    [{}, "URL", "/relative?key=secret"],
    [{}, "URL", "localhost:3000/?key=secret"],
    [{}, "URL", "http://user:secret@127.0.0.1/"],
  ]) {
    const error = await rejection(client.send(url, init));
    assert.ok(error instanceof TypeError && error.message.includes(name), `${name}: ${error.message}`);
    assert.doesNotMatch(inspect(error), /secret/);
  }
  assert.throws(() => client.stream(server.url, { jobID: "a" }), TypeError);
  assert.throws(() => new ResilientFetch({ colour: 1 }), /"colour" is unknown/);
  assert.equal(server.calls.length, 0);
});

test("statuses are plain and frozen, and nothing reported holds a secret", async (t) => {
  const server = await serve(
    t,
    reply(429, { error: { code: "slow_down", message: "secret" } }, { "x-request-id": "r1" }),
    reset,
  );
  const [statuses, records, gaveUp, watched] = [[], [], [], []];
  const store = client.job("watched");
  assert.equal(store.getSnapshot(), undefined);
  const unsubscribe = store.subscribe(() => watched.push(store.getSnapshot()));
  const error = await rejection(
    client.fetch(`${server.url}/path?key=secret`, {
      method: "POST",
      body: "secret",
      jobId: "watched",
      headers: { authorization: "secret" },
      onStatus: (status) => (statuses.push(status), assert.fail("a callback that throws changes nothing")),
      onAttempt: async (record) => (records.push(record), assert.fail("nor does one that rejects")),
      onGiveUp: (outcome) => gaveUp.push(outcome.state),
    }),
  );
  unsubscribe();
  assert.deepEqual(
    statuses.map((status) => status.phase ?? status.state),
    ["sending", "backoff", "sending", "unknown"],
  );
  assert.deepEqual([watched, gaveUp, error.outcome.history], [statuses, ["unknown"], records]);
  assert.equal(store.getSnapshot(), statuses.at(-1));
  assertHas(records[0], {
    attempt: 1,
    url: `${server.url}/path`,
    result: "refused",
    httpStatus: 429,
    providerCode: "slow_down",
    requestId: "r1",
  });
  assert.ok(statuses.every(Object.isFrozen));
  assert.deepEqual(JSON.parse(JSON.stringify(statuses)), statuses);
  assert.doesNotMatch(inspect([error, statuses, records], { depth: 9 }), /secret/);
});

test("the client can be the global fetch", async (t) => {
  const server = await serve(t, reply(500));
  t.mock.method(globalThis, "fetch", new ResilientFetch(quick).fetch);
  assert.equal((await fetch(server.url)).status, 500);
  assert.equal((await client.fetch(server.url)).status, 500);
  assert.equal(server.calls.length, 8);
});

test("a call that waited for a slot runs in its own async context", async () => {
  const storage = new AsyncLocalStorage();
  const limited = new ResilientFetch({ maxConcurrent: 2, fetch: async () => new Response(`${storage.getStore()}`) });
  const numbers = Array.from({ length: 50 }, (_, number) => `${number}`);
  const texts = numbers.map((number) =>
    storage.run(number, async () => (await limited.fetch("http://127.0.0.1/")).text()),
  );
  assert.deepEqual(await Promise.all(texts), numbers);
});

test("the CommonJS build works, and reads the ESM build's outcomes", async (t) => {
  const [server, required] = [await serve(t, ok), createRequire(import.meta.url)("resilient-fetch")];
  assert.notEqual(required.ResilientFetch, ResilientFetch);
  assert.equal((await new required.ResilientFetch().send(server.url)).state, "succeeded");
  assert.equal(required.outcomeOf(await client.fetch(server.url)).state, "succeeded");
});
