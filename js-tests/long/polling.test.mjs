import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { end, partly, quick, reply, reset, serve } from "../support/server.mjs";
import { PROVIDERS, serveJob, TROUBLES } from "./providers.mjs";

const { Azure, fal, Replicate, "RFC 7240": plain } = PROVIDERS;
const clientWith = (options) => new ResilientFetch({ ...quick, headers: { authorization: "Bearer k" }, ...options });
const start = (server, init) =>
  clientWith().send(server.start, { method: "POST", effect: "generate", poll: true, deadlineMs: 20_000, ...init });
const assertOnePost = (server) => assert.equal(server.starts.length, 1);

describe("each convention", { concurrency: true }, () => {
  for (const [name, provider] of Object.entries(PROVIDERS)) {
    test(`${name} is followed to its result`, async (t) => {
      const server = await serveJob(t, provider, provider.running, ...TROUBLES, provider.done);
      const statuses = [];
      const outcome = await start(server, { onStatus: (status) => statuses.push(status) });
      assertHas(outcome, { state: "succeeded", reason: undefined, attempts: 1, possiblyBilled: 0 });
      assert.match(await outcome.response.text(), /a cat/);
      assertOnePost(server);
      assert.ok(server.calls.every(({ headers }) => headers.authorization === "Bearer k"));
      const polled = statuses.slice(1, -1);
      assert.ok(polled.every(({ phase, location }) => phase === "accepted" && location === server.location));
      assert.equal(polled.at(-1).progress, provider.progress);
      assert.ok(!JSON.stringify([statuses, outcome]).includes(server.location));
    });

    for (const [providerCode, failure] of Object.entries(provider.failures)) {
      test(`${name} is followed to ${providerCode}`, async (t) => {
        for (const [effect, state] of Object.entries({ generate: "failed", write: "unknown" })) {
          const server = await serveJob(t, provider, ...TROUBLES, failure);
          assertHas(await start(server, { effect }), { state, providerCode, stoppedBy: "not_retryable" });
          assertOnePost(server);
        }
      });
    }

    test(`${name}: check goes on from a location`, async (t) => {
      const server = await serveJob(t, provider, provider.running);
      const first = await start(server, { deadlineMs: 6000, jobId: "j" });
      assertHas(first, { state: "pending", phase: "accepted", stoppedBy: "deadline", location: server.location });
      assert.ok(server.calls.length <= 13, `${server.calls.length} requests`);

      const later = await serveJob(t, provider, provider.done);
      const outcome = await clientWith().check("j", { poll: { url: later.location } });
      assert.equal(outcome.state, "succeeded");
      assert.match(await outcome.response.text(), /a cat/);
      assert.equal(later.calls[0].headers.authorization, "Bearer k");
      assert.equal(later.starts.length, 0);
    });
  }
});

describe("polling", { concurrency: true }, () => {
  test("an answer that is already the result is not polled, and fetch never polls", async (t) => {
    const finished = await serveJob(t, { ...Replicate, accept: Replicate.done });
    assert.equal((await start(finished)).state, "succeeded");
    const accepted = await serveJob(t, Azure);
    assert.equal((await clientWith({ poll: true }).fetch(accepted.start, { method: "POST" })).status, 202);
    assert.deepEqual([finished.calls.length, accepted.calls.length], [1, 1]);
  });

  test("a 422 for fal's result is the job's failure", async (t) => {
    const result = { "/flux/requests/r1": reply(422, { detail: [{ msg: "Bad prompt." }] }) };
    const server = await serveJob(t, { ...fal, result }, fal.done);
    assertHas(await start(server), { state: "failed", reason: "invalid_request", httpStatus: 422 });
    assertOnePost(server);
  });

  test("Retry-After is obeyed, and a polled job holds no slot", async (t) => {
    const server = await serveJob(t, plain, reply(202, "", { "retry-after": "1" }), plain.done);
    const client = clientWith({ maxConcurrent: 1 });
    const job = client.send(server.start, { method: "POST", poll: true });
    assert.equal((await client.send(`${server.url}/other`)).httpStatus, 404);
    assert.equal((await job).state, "succeeded");
    const [, other, first, second] = server.calls;
    assert.equal(other.url, "/other");
    assert.ok(second.at - first.at >= 990);
  });

  test("a poll that meets a 401 goes again with a new token", async (t) => {
    const server = await serveJob(t, Azure, reply(401), Azure.done);
    let token = "old";
    const login = { owner: null, headers: () => ({ authorization: token }), refresh: async () => void (token = "new") };
    assert.equal((await clientWith(login).send(server.start, { method: "POST", poll: true })).state, "succeeded");
    assert.equal(server.calls.at(-1).headers.authorization, "new");
    assertOnePost(server);
  });

  test("check uses the key of the endpoint that the URL lies under", async (t) => {
    const [other, server] = [await serve(t, reply(404)), await serveJob(t, Azure, Azure.done)];
    const endpoints = [other, server].map(({ url }, index) => ({ baseUrl: url, keys: [`key${index}`] }));
    const outcome = await new ResilientFetch({ endpoints }).check("j", { poll: { url: server.location } });
    assert.equal(outcome.state, "succeeded");
    assert.equal(server.calls[0].headers.authorization, "Bearer key1");
  });

  test("an abort gives no verdict", async (t) => {
    const [server, controller] = [await serveJob(t, Azure, Azure.running), new AbortController()];
    const onStatus = ({ progress }) => progress && controller.abort();
    const outcome = await start(server, { signal: controller.signal, onStatus });
    assertHas(outcome, { state: "unknown", stoppedBy: "abort", location: server.location });
  });
});

describe("poll.url and poll.read", { concurrency: true }, () => {
  const custom = { path: "/tasks", accept: reply(201, { task: "t1" }), polled: "/tasks/t1" };
  const read = async (response) => {
    const { step, share } = await response.json();
    return { state: { busy: "processing", ready: "applied", denied: "rejected" }[step], progress: share };
  };
  const url = async (response) => `/tasks/${(await response.json()).task}`;

  test("they follow any server", async (t) => {
    for (const given of [url, "/tasks/{jobId}"]) {
      const server = await serveJob(t, custom, reply(200, { step: "busy", share: 0.5 }), reply(200, { step: "ready" }));
      const messages = [];
      const onStatus = ({ message }) => messages.push(message);
      const outcome = await start(server, { jobId: "t1", poll: { url: given, read }, onStatus });
      assert.deepEqual(await outcome.response.json(), { step: "ready" });
      assert.ok(messages.some((message) => message.endsWith("50% done.")));
      assertOnePost(server);
    }
  });

  test("read may give the response, and may rule a write out", async (t) => {
    const server = await serveJob(t, custom, reply(200, { step: "denied" }));
    assertHas(await start(server, { effect: "write", poll: { url, read } }), { state: "failed", reason: "rejected" });
    const gives = () => ({ state: "applied", response: new Response("mine") });
    assert.equal(await (await start(server, { poll: { url, read: gives } })).response.text(), "mine");
  });

  test("with no read, a 200 is the result only after a 202", async (t) => {
    const patient = await serveJob(t, custom, reply(202), reply(200, { picture: "a cat" }));
    assert.equal((await start(patient, { poll: { url } })).state, "succeeded");
    const mute = await serveJob(t, custom, reply(200, { ready: false }));
    const outcome = await start(mute, { poll: { url }, deadlineMs: 5000 });
    assertHas(outcome, { state: "pending", providerCode: "poll_status_missing" });
  });

  test("one that throws is named, and nothing is sent again", async (t) => {
    const broken = () => assert.fail("a bug");
    for (const [poll, expected] of [
      [{ url: broken }, { state: "pending", providerCode: "poll_location_missing" }],
      [
        { url, read: broken },
        { state: "unknown", providerCode: "poll_read_failed" },
      ],
    ]) {
      const server = await serveJob(t, custom, reply(200, {}));
      assertHas(await start(server, { poll }), expected);
      assertOnePost(server);
    }
  });

  test("a wrong option is a TypeError that names it", async () => {
    for (const poll of ["yes", { url: 1 }, { url: "" }, { read: "x" }, { uri: "/x" }, { url: "http://[" }]) {
      await assert.rejects(start({ start: "http://127.0.0.1:1/" }, { poll }), { name: "TypeError", message: /poll/ });
    }
    await assert.rejects(clientWith().check("j", { poll: true }), { name: "TypeError", message: /poll/ });
  });
});

describe("bad input", { concurrency: true }, () => {
  const page = reply(200, "<!doctype html><title>Sign in</title>", { "content-type": "text/html" });
  const leadingTo = (location) => ({ ...plain, accept: reply(202, "", location === undefined ? {} : { location }) });
  const nowhere = { state: "pending", phase: "accepted", providerCode: "poll_location_missing" };
  const cases = {
    "no Location": [leadingTo(undefined), [], nowhere],
    "an empty Location": [leadingTo(""), [], nowhere],
    "a Location that is no URL": [leadingTo("http://["), [], nowhere],
    "a Location that is not HTTP": [leadingTo("data:,done"), [], nowhere],
    "a loop": [plain, [reply(303, "", { location: plain.polled })], { state: "unknown", reason: "redirected" }],
    "a monitor that has moved": [
      { ...Azure, result: { "/moved": reply(200, { status: "Thawing" }) } },
      [reply(307, "", { location: "/moved" })],
      { state: "pending", providerCode: "Thawing" },
    ],
    "a login page": [plain, [page], { state: "unknown", reason: "redirected" }],
    "a poll that turns 404": [Azure, [Azure.running, reply(404)], { state: "unknown", reason: "not_found" }],
    "a 404 that passes": [Azure, [reply(404), Azure.done], { state: "succeeded" }],
    "a poll that is cut": [Azure, [partly(200, '{"status":"Succ', reset), Azure.done], { state: "succeeded" }],
    "half of a report": [Azure, [partly(200, '{"status":"Succ', end), Azure.done], { state: "succeeded" }],
    "half of a report at a Location": [plain, [partly(200, '{"status":"pen', end), plain.done], { state: "succeeded" }],
    "a word that is not known": [
      Azure,
      [reply(200, { status: "Thawing" })],
      { state: "pending", providerCode: "Thawing" },
    ],
    "polls that all fail": [Azure, [reply(500)], { reason: "server_error", stoppedBy: "deadline", next: "wait" }],
  };
  for (const [name, [provider, polls, expected]] of Object.entries(cases)) {
    test(name, async (t) => {
      const server = await serveJob(t, provider, ...polls);
      assertHas(await start(server, { deadlineMs: 5000 }), expected);
      assertOnePost(server);
      if (expected.state === "succeeded") assert.equal(server.calls.length, 1 + polls.length);
    });
  }

  test("a foreign Location is polled with no credentials", async (t) => {
    const foreign = await serve(t, plain.running, plain.done);
    const server = await serveJob(t, leadingTo(`${foreign.url}/1`));
    const outcome = await start({ start: `${server.start}?api_key=k` }, { headers: { "x-api-key": "k" } });
    assert.equal(outcome.state, "succeeded");
    for (const { url, headers } of foreign.calls) {
      assert.deepEqual([url, headers.authorization, headers["x-api-key"]], ["/1", undefined, undefined]);
    }
  });
});
