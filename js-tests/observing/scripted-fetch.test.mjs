import assert from "node:assert/strict";
import { test } from "node:test";
import OpenAI from "openai";
import { ResilientFetch } from "resilient-fetch";
import { faults, scriptedFetch } from "resilient-fetch/testing";
import { assertHas, rejection } from "../support/expect.mjs";
import { closedPort, events, hang, partly, quick, reply, reset, serve } from "../support/server.mjs";

const text = (body) => new Response(body);

test("each fault ends a job as the real thing does on a socket", async (t) => {
  const real = {
    refused: undefined,
    lostAnswer: reset,
    hang,
    rateLimited: reply(429, "", { "retry-after": "1" }),
    overloaded: reply(503, "", { "retry-after": "0" }),
    quota: reply(429, { error: { code: "insufficient_quota" } }),
    signedOut: reply(401),
    cutBody: partly(200, '{"a":', reset),
    cutStream: events(":\n\n", reset),
    accepted: reply(202),
  };
  assert.deepEqual([...Object.keys(real), "held"], Object.keys(faults));
  const compare = async ([name, handler], effect) => {
    const url = handler ? (await serve(t, handler)).url : await closedPort();
    const init = { method: "POST", effect, maxAttempts: 1, deadlineMs: name === "hang" ? 200 : 20_000 };
    const gist = async (fetch) => {
      const { state, reason, next, possiblyBilled } = await new ResilientFetch({ fetch }).send(url, init);
      return { name, effect, state, reason, next, possiblyBilled };
    };
    assert.deepEqual(await gist(scriptedFetch({ "/": faults[name] })), await gist(undefined));
  };
  await Promise.all(Object.entries(real).flatMap((it) => ["write", "read", "generate"].map((e) => compare(it, e))));
});

test("steps are taken in order, the last repeats, and each request is kept", async () => {
  const fetch = scriptedFetch({ "POST /book": [faults.refused, faults.rateLimited(5), text("booked")] });
  const client = new ResilientFetch({ ...quick, fetch });
  const outcome = await client.send("https://hotel.example/book", { method: "POST", body: "room 12", jobId: "a" });
  assertHas(outcome, { state: "succeeded", attempts: 3 });
  assert.equal(outcome.history[1].retryAfterMs, 5);
  assert.equal(await outcome.response.text(), "booked");
  assert.equal(await (await fetch("/book", { method: "POST" })).text(), "booked");
  const seen = fetch.calls.map(({ headers, body }) => `${headers.get("x-attempt")} ${body}`);
  assert.deepEqual(seen, ["1 room 12", "2 room 12", "3 room 12", "null "]);
});

test("a key is read as people write it", async () => {
  const url = "https://hotel.example/phòng/12?floor=1&view=sea";
  const status = async (key) => (await scriptedFetch({ [key]: text("") })(url)).status;
  const paths = ["/phòng/12", "/ph%C3%B2ng/12/", "/phòng/:id", "/phòng/{id}", "/*/12", "/phòng/12?view=sea"];
  for (const key of [...paths, "get /phòng/12", " GET\t/phòng/12 ", "GET HTTPS://Hotel.example:443/phòng/12"]) {
    assert.equal(await status(key), 200, key);
  }
  for (const key of ["POST /phòng/12", "/phòng", "/*", "/phòng/12?view=road", "https://other.example/phòng/12"]) {
    assert.equal(await status(key), 501, key);
  }
  for (const key of ["", "GET", "GET rooms", "GET /a b", "http://"]) {
    assert.throws(() => scriptedFetch({ [key]: text("") }), /each key of a script must be like/, key);
  }
  for (const steps of [[], undefined, [faults.misspelt], { status: 200 }]) {
    assert.throws(() => scriptedFetch({ "/a": steps }), /the steps of "\/a" must be/);
  }
});

test("an unscripted request gets 501, is not retried, and is listed", async () => {
  const fetch = scriptedFetch({});
  const outcome = await new ResilientFetch({ ...quick, fetch }).send("https://hotel.example/rooms");
  assertHas(outcome, { state: "failed", httpStatus: 501, providerCode: "unscripted" });
  assert.deepEqual(
    fetch.unmatched.map(({ method, url }) => `${method} ${url}`),
    ["GET https://hotel.example/rooms"],
  );
});

test("an abort rejects a request that hangs or is held, as fetch does", async () => {
  for (const step of [faults.hang, faults.held(text(""))]) {
    const [fetch, controller] = [scriptedFetch({ "/": step }), new AbortController()];
    const sent = fetch("/", { signal: controller.signal });
    controller.abort("left");
    assert.equal(await rejection(sent), "left");
    assert.equal(await rejection(fetch("/", { signal: controller.signal })), "left");
    assert.equal(fetch.calls.length, 1);
  }
});

test("it serves the OpenAI SDK, and a function step reads the request", async () => {
  const echo = async (request) => faults.cutStream([{ choices: [{ delta: (await request.json()).messages[0] }] }]);
  const fetch = scriptedFetch({ "POST /v1/chat/completions": [faults.overloaded, echo] });
  const openai = new OpenAI({ apiKey: "key", ...new ResilientFetch({ ...quick, fetch }).sdkOptions });
  const stream = await openai.chat.completions.create({ model: "m", messages: [{ content: "hi" }], stream: true });
  const seen = [];
  await assert.rejects(async () => {
    for await (const { choices } of stream) seen.push(choices[0].delta.content);
  }, /cut off/);
  assert.deepEqual(seen, ["hi"]);
});
