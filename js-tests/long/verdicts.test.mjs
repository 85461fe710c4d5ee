// A polled job is over only when its server says so, and it is started once however often it is asked for.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { partly, quick, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";
import { PROVIDERS, serveJob } from "./providers.mjs";

const { Azure, Replicate, Vertex, "RFC 7240": plain } = PROVIDERS;
const clientWith = (options) => new ResilientFetch({ ...quick, headers: { authorization: "Bearer k" }, ...options });
const polled = { method: "POST", effect: "generate", poll: true, deadlineMs: 20_000 };
const start = (server, init) => clientWith().send(server.start ?? server.url, { ...polled, ...init });
const clean = { state: "succeeded", reason: undefined, providerCode: undefined };
const nowhere = { state: "pending", phase: "accepted", reason: undefined, providerCode: "poll_location_missing" };
const partial = (providerCode) => ({ state: "succeeded", reason: "incomplete", providerCode });
const batch = (completed, failed) => ({ status: "completed", request_counts: { total: 3, completed, failed } });

const UNFINISHED = [
  ...["queued", "STARTED", "waiting", "scheduled", "Thawing", "", 2].map((status) => ({ status })),
  { processing_status: "in_progress" },
  { metadata: { state: "BATCH_STATE_PENDING" } },
  { properties: { provisioningState: "Creating" } },
  { done: false },
  { status: "ok", state: "thawing" },
  { status: "success", done: false },
  { status: "Ready", properties: { provisioningState: "Updating" } },
];
const CLEAN = [
  ..."success Successful COMPLETE done finished ended Ready ok succeeded completed"
    .split(" ")
    .map((it) => ({ status: it })),
  { processing_status: "ended" },
  { state: "JOB_STATE_SUCCEEDED" },
  { done: true, metadata: { state: "RUNNING" } },
  { status: "completed", metadata: { state: "pending" } },
  { status: "succeeded", state: "CA" },
  { status: "success", error: false },
  { picture: "a cat" },
  batch(3, 0),
];
const PARTIAL = {
  partiallySucceeded: { status: "partiallySucceeded" },
  max_output_tokens: { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } },
  items_failed: batch(2, 1),
  items_filtered: { done: true, response: { videos: [{}], raiMediaFilteredCount: 1 } },
};
const FAILED = [
  ...["error", "FAILURE", "rejected", "expired", "ValidationFailed", "upload_failed"].map((status) => ({ status })),
  { status: "ok", state: "failed" },
  batch(0, 3),
];

describe("what an answer says of its job", { concurrency: true }, () => {
  /** The same body must mean the same as the first answer, and at a 202's `Location`. */
  const both = (body, check) => {
    test(`first: ${JSON.stringify(body)}`, (t) => check(() => serve(t, reply(200, body)), true));
    test(`polled: ${JSON.stringify(body)}`, (t) => check(() => serveJob(t, plain, reply(200, body), plain.done)));
  };
  for (const body of UNFINISHED) {
    both(body, async (open, isFirst) => {
      const outcome = await start(await open());
      assertHas(outcome, isFirst ? nowhere : clean);
      if (!isFirst) assert.equal(await outcome.response.text(), "a cat");
    });
  }
  const finished = [...CLEAN.map((body) => [undefined, body]), ...Object.entries(PARTIAL)];
  for (const [code, body] of finished) {
    both(body, async (open) => {
      const outcome = await start(await open());
      assertHas(outcome, code ? partial(code) : clean);
      assert.deepEqual(await outcome.response.json(), body);
    });
  }
  for (const body of FAILED) {
    both(body, async (open) => {
      for (const [effect, state] of Object.entries({ generate: "failed", idempotent: "unknown", write: "unknown" })) {
        const server = await open();
        assertHas(await start(server, { effect }), { state, possiblyBilled: 0 });
        assert.equal(writesTo(server).length, 1);
      }
    });
  }

  test("an envelope's ok beside a place to ask is not the job's end", async (t) => {
    const accept = reply(200, { status: "ok", status_url: plain.polled });
    const server = await serveJob(
      t,
      { ...plain, accept },
      reply(202, { status: "ok" }),
      reply(200, { status: "failed" }),
    );
    assertHas(await start(server), { state: "failed" });
  });

  test("a first answer that is cut may have said anything", async (t) => {
    const server = await serve(t, partly(200, '{"status":"que', reset));
    assertHas(await start(server, { effect: "write" }), { state: "unknown", reason: "incomplete" });
  });

  test("a 303's target is the result, and so is what classify says was applied", async (t) => {
    const order = reply(200, { status: "pending" });
    assertHas(await start(await serve(t, reply(303, "", { location: "/orders/1" }), order)), clean);
    assertHas(await start(await serve(t, order), { classify: () => ({ applied: true }) }), clean);
  });

  test("poll.url may name Anthropic's batch", async (t) => {
    const provider = PROVIDERS["Anthropic's batches"];
    const server = await serveJob(t, provider, provider.running, provider.done);
    assertHas(await start(server, { poll: { url: provider.polled } }), clean);
  });

  test("a poll's own 202 may name the next place", async (t) => {
    const result = { "/next": reply(202, "", { location: "/last" }), "/last": plain.done };
    const server = await serveJob(t, { ...plain, result }, reply(202, "", { location: "/next" }));
    assertHas(await start(server), clean);
    assert.deepEqual(
      server.calls.map(({ url }) => url),
      [plain.path, plain.polled, "/next", "/last"],
    );
  });

  test("a look-up that finds the request applied has not found the job done", async (t) => {
    const lookups = [Replicate.accept, Replicate.accept, Replicate.running, Replicate.failures.failed];
    const server = await serve(t, withLookup([reset], lookups));
    const outcome = await start(server, { effect: "write", lookup: "/status/{jobId}" });
    assertHas(outcome, { state: "unknown", providerCode: "failed" });
    assert.equal(server.calls.at(-1).url, Replicate.polled);

    const done = await serve(t, withLookup([reset], [reply(200, { room: 7 })]));
    const found = await start(done, { effect: "write", lookup: "/status/{jobId}" });
    assert.deepEqual([found.state, await found.response.json()], ["succeeded", { room: 7 }]);
  });

  test("the same holds where the look-up, or the place to poll, is a function", async (t) => {
    const template = "/status/{jobId}";
    const byFunction = (server) => async () => ({ state: "applied", response: await fetch(server.url + "/status/1") });
    const replayed = reply(200, { id: "p1", status: "starting", urls: { get: Replicate.polled } });
    const url = async (response) => (await response.json()).urls?.get;
    const read = async (response) => ({ state: (await response.json()).status === "failed" ? "rejected" : "applied" });
    for (const [lookupOn, poll, state] of [
      [() => template, { url }, "unknown"],
      [() => template, { read }, "failed"],
      [byFunction, true, "unknown"],
      [byFunction, { url }, "unknown"],
    ]) {
      const server = await serve(t, withLookup([reset], [replayed, Replicate.failures.failed]));
      assertHas(await start(server, { effect: "write", lookup: lookupOn(server), poll }), { state });
      assert.deepEqual([server.calls.at(-1).url, writesTo(server).length], [Replicate.polled, 1]);
    }
    for (const [body, outcome] of [
      [{ room: 7 }, clean],
      [{ status: "queued" }, nowhere],
      [{ status: "failed" }, { state: "unknown", providerCode: "failed" }],
    ]) {
      const server = await serve(t, withLookup([reset], [reply(200, body)]));
      const found = await start(server, { effect: "write", lookup: byFunction(server) });
      assertHas(found, outcome);
      assert.deepEqual(await found.response.json(), body);
    }
  });

  test("a look-up function's bare applied ends a job only if it has followed the job", async (t) => {
    for (const [states, outcome] of [
      [["applied"], nowhere],
      [["processing", "applied"], clean],
    ]) {
      const lookup = () => ({ state: states.shift() });
      assertHas(await start(await serve(t, reset), { effect: "write", lookup }), outcome);
    }
  });
});

describe("the same jobId after pending", { concurrency: true }, () => {
  /** A job that runs until `finish` is called. */
  async function slowJob(t, provider = Azure, running = provider.running) {
    let answer = running;
    const server = await serveJob(t, provider, (call, response) => answer(call, response));
    return { ...server, finish: (last = provider.done) => (answer = last) };
  }
  const brief = { ...polled, body: "a cat", deadlineMs: 3000 };

  for (const effect of ["generate", "idempotent", "write"]) {
    for (const [name, provider] of Object.entries({ Azure, Vertex })) {
      test(`a ${effect} goes on polling ${name}`, async (t) => {
        const [server, client] = [await slowJob(t, provider), clientWith()];
        const { state, jobId } = await client.send(server.start, { ...brief, effect });
        assert.equal(state, "pending");
        assert.equal((await client.send(server.start, { ...brief, effect, jobId })).state, "pending");
        server.finish();
        const outcome = await client.send(server.start, { ...brief, effect, jobId, deadlineMs: 20_000 });
        assert.match(await outcome.response.text(), /a cat/);
        assert.equal(server.starts.length, 1);
      });
    }
  }

  test("another body, another user and a job that has failed start anew", async (t) => {
    const [server, client] = [await slowJob(t), clientWith()];
    const init = { ...brief, jobId: "j" };
    await client.send(server.start, init);
    server.finish(Azure.failures.Canceled);
    for (const [change, starts] of [
      [{ body: "a dog" }, 2],
      [{ headers: { authorization: "Bearer other" } }, 3],
      [{}, 3],
      [{}, 4],
    ]) {
      assert.equal((await client.send(server.start, { ...init, deadlineMs: 20_000, ...change })).state, "failed");
      assert.equal(server.starts.length, starts);
    }
  });

  test("the server's wait holds for the later call", async (t) => {
    const [server, client] = [await slowJob(t, plain, reply(202, "", { "retry-after": "60" })), clientWith()];
    for (let call = 0; call < 2; call++) {
      const { state, retryAt } = await client.send(server.start, { ...brief, jobId: "j" });
      assert.ok(state === "pending" && retryAt > Date.now() + 30_000);
    }
    assert.equal(server.calls.length, 2);
  });
});

describe("check withholds what send withheld", { concurrency: true }, () => {
  const until = (phase) => {
    const controller = new AbortController();
    return { signal: controller.signal, onStatus: (status) => status.phase === phase && controller.abort() };
  };

  test("from a location on another origin", async (t) => {
    const foreign = await serve(t, plain.done);
    const server = await serve(t, reply(202, "", { location: `${foreign.url}/1#part` }));
    const { location } = await start(server, until("accepted"));
    const init = { poll: { url: location }, headers: { "x-api-key": "k" } };
    assertHas(await clientWith().check("j", init), { state: "succeeded", location });
    const endpoints = [{ baseUrl: foreign.url, keys: ["k"] }];
    assertHas(await clientWith({ endpoints }).check("j", init), { state: "succeeded" });
    for (const { url, headers } of foreign.calls) {
      assert.deepEqual([url, headers.authorization, headers["x-api-key"]], ["/1", undefined, undefined]);
    }
  });

  test("from the call's own origin, where the client's headers were not for it", async (t) => {
    const [api, other, client] = [await serve(t, reply(204)), await serveJob(t, Azure, Azure.done), clientWith()];
    await client.send(api.url);
    const { location } = await client.send(other.start, { ...polled, ...until("accepted") });
    const reloaded = clientWith();
    await reloaded.check("j", { poll: { url: location }, headers: { "x-api-key": "own" } });
    const { headers } = other.calls.at(-1);
    assert.deepEqual([headers.authorization, headers["x-api-key"]], [undefined, "own"]);
    await reloaded.send(api.url);
    assert.equal(api.calls[1].headers.authorization, "Bearer k");
  });

  test("from a standby, which still gets its own key", async (t) => {
    const [first, standby] = [await serve(t, reply(529)), await serveJob(t, Azure, Azure.done)];
    const endpoints = [{ baseUrl: first.url }, { baseUrl: standby.url, headers: { "x-api-key": "own" } }];
    const { location } = await clientWith({ endpoints }).send(Azure.path, { ...polled, ...until("accepted") });
    for (const [options, key] of [
      [{ endpoints }, "own"],
      [{}, undefined],
    ]) {
      assert.equal((await clientWith(options).check("j", { poll: { url: location } })).state, "succeeded");
      const { headers } = standby.calls.at(-1);
      assert.deepEqual([headers.authorization, headers["x-api-key"]], [undefined, key]);
    }
  });
});
