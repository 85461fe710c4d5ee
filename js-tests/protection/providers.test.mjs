// Failover between servers that want different keys, models and requests.

import assert from "node:assert/strict";
import { test } from "node:test";
import OpenAI from "openai";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { chat, chunk, data, ping } from "../streams/dialects.mjs";
import { assertHas, rejection, settles } from "../support/expect.mjs";
import { events, hang, ok, quick, reply, reset, serve, withLookup } from "../support/server.mjs";

const opening = chunk({ role: "assistant", content: "" });
const post = (body) => ({ method: "POST", body });
const summary = ({ history }) => history.map(({ endpoint, reason, result }) => `${endpoint} ${reason ?? result}`);

function pair(first, standby, standbyOptions, options) {
  const endpoints = [{ baseUrl: first.url }, { baseUrl: standby.url, weight: 0, ...standbyOptions }];
  return new ResilientFetch({ ...quick, endpoints, ...options });
}

const keepsPinging = (_, response) => {
  const timer = setInterval(() => response.write(": ping\n\n"), 20);
  response.on("close", () => clearInterval(timer));
};

for (const [what, reason, answer] of [
  ["stalls", "timeout", events(opening, keepsPinging)],
  ["errs", "server_error", events(opening + data({ error: { type: "server_error", message: "Sorry" } }))],
  ["runs out of quota", "quota_exhausted", events(opening + data({ error: { code: "insufficient_quota" } }))],
  ["is cut", "incomplete", events(opening, reset)],
]) {
  for (const retries of ["on", "off"]) {
    test(`under the OpenAI SDK with retries ${retries}, a stream that opens and ${what} gives way`, async (t) => {
      const [first, standby, log] = [await serve(t, answer), await serve(t, events(chat.join(""))), []];
      const client = pair(
        first,
        standby,
        { keys: ["second-key"], keyHeader: "X-Api-Key", model: { large: "other-large" } },
        { firstContentMs: 1000, onAttempt: (record) => log.push(record) },
      );
      const transport = retries === "on" ? { fetch: client.sdkFetch } : client.sdkOptions;
      const sdk = new OpenAI({ baseURL: first.url, apiKey: "first-key", ...transport });
      const stream = await sdk.chat.completions.create({ model: "large", messages: [], stream: true });
      const sent = chat.map((event) => event.slice("data: ".length)).filter((json) => json.startsWith("{"));
      assert.deepEqual(
        await Array.fromAsync(stream),
        sent.map((json) => JSON.parse(json)),
      );
      assert.deepEqual(summary({ history: log }), [`0 ${reason}`, "1 succeeded"]);
      assertHas(first.calls[0].headers, { authorization: "Bearer first-key", "x-api-key": undefined });
      assertHas(standby.calls[0].headers, { authorization: undefined, "x-api-key": "second-key" });
      assert.equal(JSON.parse(standby.calls[0].body).model, "other-large");
    });
  }
}

test("model changes no other byte, whatever form the body has", async (t) => {
  const server = await serve(t, ok);
  const client = new ResilientFetch({ endpoints: [{ baseUrl: server.url, model: 'né"w' }] });
  const around = (model) =>
    ` { "seed":12345678901234567890, "meta":{"model":"a"}, "x":[{"model":"b"}], "p":"}\\\\\\" \\"model\\":\\"c\\" é\\\\",
      "mod\\u0065l" :\t${model} ,"t":1.0}\n`;
  const body = around('"old"');
  const stream = () => ({ body: new Blob([body]).stream(), duplex: "half" });
  const withLength = { body, headers: { "content-length": `${Buffer.byteLength(body)}` } };
  for (const init of [{ body }, { body: Buffer.from(body) }, { body: new Blob([body]) }, stream(), withLength]) {
    assertHas(await client.send("/chat", { method: "PUT", ...init }), { state: "succeeded", endpoint: 0 });
    assert.equal(`${server.calls.at(-1).body}`, around('"né\\"w"'));
  }
  const unchanged = ['{"a":{"model":"x"}}', '[{"model":"x"}]', '{"model":null}', '{"model":"x', "model=x", "{"];
  for (const other of [...unchanged, Buffer.from('{"model":"x","a":"\xff"}', "latin1")]) {
    await client.send("/chat", post(other));
    assert.deepEqual(server.calls.at(-1).body, Buffer.from(other));
  }
});

test("an endpoint whose map lacks the model is skipped", async (t) => {
  const [first, standby] = [await serve(t, reply(429)), await serve(t, ok)];
  const client = pair(first, standby, { model: { large: "theirs" } });
  assertHas(await client.send("/chat", post('{"model":"small"}')), { state: "failed", attempts: 4, endpoint: 0 });
  assertHas(await client.send("/chat", post('{"model":"large"}')), { state: "succeeded", endpoint: 1 });
  const alone = new ResilientFetch({ endpoints: [{ baseUrl: first.url, model: { large: "theirs" } }] });
  assertHas(await alone.send("/chat", post('{"model":"small"}')), { reason: "invalid_request", attempts: 0 });
});

test("a pool that is limited with no wait does not keep the standby from its turn", async (t) => {
  const [first, standby] = [await serve(t, reply(429)), await serve(t, ok)];
  for (const keys of [["a"], ["a", "b", "c", "d", "e"]]) {
    const endpoints = [
      { baseUrl: first.url, keys },
      { baseUrl: standby.url, weight: 0 },
    ];
    const outcome = await new ResilientFetch({ ...quick, endpoints }).send("/");
    assertHas(outcome, { state: "succeeded", endpoint: 1, attempts: Math.min(keys.length, 2) + 1 });
  }
});

test("a standby's lasting refusal drops it, and the caller hears of the first endpoint", async (t) => {
  const standby = await serve(t, reply(401, "who?"));
  const recovered = await pair(await serve(t, reply(503), ok), standby).send("/");
  assert.deepEqual(summary(recovered), ["0 overloaded", "1 auth", "0 succeeded"]);

  const busy = await serve(t, reply(503, "busy", { "x-request-id": "first" }));
  for (const [maxAttempts, causes] of [
    [2, ["0 overloaded", "1 auth"]],
    [4, ["0 overloaded", "1 auth", "0 overloaded", "0 overloaded"]],
  ]) {
    const response = await pair(busy, standby).fetch("/", { maxAttempts });
    assert.equal(await response.text(), "busy");
    assertHas(outcomeOf(response), { state: "failed", reason: "overloaded", requestId: "first", endpoint: 0 });
    assert.deepEqual(summary(outcomeOf(response)), causes);
  }
});

test("rewrite has the last word on sends and look-ups, and the signal still aborts them", async (t) => {
  const server = await serve(t, withLookup([reply(429), reset, hang], [ok]));
  const rewrite = async (request) => {
    const body = await request.text();
    const headers = new Headers(request.headers);
    headers.set("x-signature", `${headers.get("x-key")} ${body}`);
    return new Request(`${request.url}?v=2`, { method: request.method, headers, body: body ? `[${body}]` : null });
  };
  const endpoints = [{ baseUrl: server.url, keys: ["k"], keyHeader: "x-key", model: "new", rewrite }];
  const client = new ResilientFetch({ ...quick, endpoints });
  const outcome = await client.send("/book", { ...post('{"model":"old"}'), jobId: "j", lookup: "/jobs/{jobId}" });
  assertHas(outcome, { state: "succeeded", attempts: 2 });
  const send = ["/book?v=2", 'k {"model":"new"}', '[{"model":"new"}]'];
  assert.deepEqual(
    server.calls.map(({ url, headers, body }) => [url, headers["x-signature"], `${body}`]),
    [send, send, ["/jobs/j?v=2", "k", ""]],
  );
  await client.send("/book", { ...post("{}"), deadlineMs: 1000 });
  await settles(server.calls[3].closed);
});

test("a rewrite that fails sends nothing, and a write goes on to the standby", async (t) => {
  const [first, standby, stranger] = [await serve(t, ok), await serve(t, ok), await serve(t, ok)];
  for (const [providerCode, rewrite] of [
    ["rewrite_failed", () => assert.fail("secret")],
    ["rewrite_failed", () => first.url],
    ["rewrite_failed", async (request) => (await request.text(), request)],
    ["rewrite_left_origin", (request) => new Request(stranger.url, request)],
    ["rewrite_timed_out", () => new Promise(() => {})],
  ]) {
    const [broken, init] = [
      { baseUrl: first.url, rewrite },
      { ...post("{}"), deadlineMs: 1500 },
    ];
    const client = new ResilientFetch({
      breaker: { failures: 1 },
      endpoints: [broken, { baseUrl: standby.url, weight: 0 }],
    });
    const moved = await client.send("/book", init);
    assertHas(moved, { state: "succeeded", endpoint: 1 });
    assertHas(moved.history[0], { result: "unsent", providerCode });
    assert.ok(client.stats().breakers.every(({ state }) => state === "closed"));
    const error = await rejection(new ResilientFetch({ endpoints: [broken] }).fetch("/book", init));
    assertHas(error.outcome, { state: "failed", providerCode, attempts: 1 });
  }
  assert.equal(first.calls.length + stranger.calls.length, 0);
});

test("a key in its own header, or a rewrite's, follows no redirect", async (t) => {
  const stranger = await serve(t, ok);
  const server = await serve(t, reply(307, "", { location: stranger.url }));
  for (const secret of [{ keys: ["k"], keyHeader: "x-key" }, { rewrite: (request) => request }]) {
    const client = new ResilientFetch({ endpoints: [{ baseUrl: server.url, ...secret }] });
    assert.equal((await client.fetch("/")).status, 307);
  }
  assert.equal(stranger.calls.length, 0);
});

test("firstContentMs is not put off by pings or blanks, and ends with content", async (t) => {
  const blanks = (_, response) => response.writeHead(200, { "content-type": "application/json" }).write("\n \n");
  const late = events(chat[0] + chat[1], (_, response) => setTimeout(() => response.end(chat.slice(2).join("")), 900));
  const client = new ResilientFetch({ ...quick, effect: "generate", firstContentMs: 600 });
  for (const stall of [hang, blanks, events(ping, keepsPinging)]) {
    const response = await client.fetch((await serve(t, stall, late)).url, post("{}"));
    assert.ok((await response.text()).endsWith(chat.join("")));
    assert.deepEqual(summary(outcomeOf(response)), ["undefined timeout", "undefined succeeded"]);
  }
});

test("a mistake in these options is named", () => {
  const endpoint = (more) => ({ endpoints: [{ baseUrl: "http://127.0.0.1", ...more }] });
  for (const [options, name] of [
    [endpoint({ keyHeader: "x key" }), "keyHeader"],
    [endpoint({ model: "" }), "model"],
    [endpoint({ model: { a: 1 } }), "model"],
    [endpoint({ rewrite: "/v2" }), "rewrite"],
    [{ hedge: 500 }, "afterMs"],
    [{ hedge: {} }, "afterMs"],
    [{ hedge: { after: 5 } }, "after"],
    [{ firstContentMs: 0 }, "firstContentMs"],
  ]) {
    assert.throws(() => new ResilientFetch(options), { name: "TypeError", message: new RegExp(name) });
  }
});
