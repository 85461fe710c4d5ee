import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { outcomeOf, ResilientFetch, toResponse } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { assertHas, settles } from "../support/expect.mjs";
import { after, end, events, hang, ok, partly, quick, reply, reset, serve } from "../support/server.mjs";
import { anthropic, chat, chunk, data, dialects, NDJSON, overloaded, responses, SSE, typed } from "./dialects.mjs";
import { ways } from "./reading.mjs";

const client = new ResilientFetch({ ...quick, retryBudget: false, cooldown: false });
const generate = { method: "POST", effect: "generate" };
const wantsJson = { headers: { accept: "application/json" } };
const succeeded = { state: "succeeded", reason: undefined };
const cut = { state: "failed", reason: "incomplete", next: "regenerate" };
const page = "\ufeff\r\n<!-- gateway -->\n<!DOCTYPE html><title>Sign in</title>";
const typedAs = (type) => ({ "content-type": type });
const endWith = (text) => (_, response) => response.end(text);
const call = async (t, way, init, ...handlers) => ways[way](client, (await serve(t, ...handlers)).url, init);

test("only [DONE] itself ends a stream, and not one that lacks its own end", async (t) => {
  const steps = await call(t, "stream", {}, events("data: [DONE] step 1\n\ndata: step 2\n\n"));
  assert.deepEqual([steps.state, steps.seen.map((event) => event.data)], ["succeeded", ["[DONE] step 1", "step 2"]]);
  assertHas(await call(t, "stream", generate, events(responses.slice(0, 2).join("") + chat.at(-1))), cut);
});

test("a last event with no blank line is delivered, and half of one is a cut", async (t) => {
  const ruled = { isLastEvent: (event) => event.data === "[DONE]" };
  for (const init of [generate, {}, ruled]) {
    const whole = await call(t, "stream", init, events("data: one\n\ndata: [DONE]"));
    assert.deepEqual([whole.state, whole.seen.length], ["succeeded", 2]);
    for (const half of ["data: [DON", "data: tw", 'data: {"a":']) {
      const short = await call(t, "stream", init, events(`data: one\n\n${half}`));
      assert.deepEqual([short.state, short.reason, short.seen.length], ["failed", "incomplete", 1]);
    }
  }
  assertHas(await call(t, "stream", generate, events(chat[0] + overloaded.trim())), { reason: "overloaded" });
});

test("a generate's stream is known by its bytes, even if they come after fetch has resolved", async (t) => {
  const cases = ["text/plain", "application/json"].flatMap((type) => [0, 1300].map((delay) => [type, delay]));
  const check = async ([type, delay], way) => {
    const answer = (text) => partly(200, "", after(delay, endWith(text)), typedAs(type));
    assertHas(await call(t, way, generate, answer(chat.join(""))), succeeded);
    assertHas(await call(t, way, generate, answer(chat[0])), { ...cut, text: undefined });
  };
  await Promise.all(cases.flatMap((each) => Object.keys(ways).map((way) => check(each, way))));
});

test("a plain answer that calls itself an event stream is judged as what it is", async (t) => {
  const asEvents = (text) => reply(200, text, SSE);
  for (const indent of [0, 2]) {
    const [busy, limited] = [{ error: { type: "overloaded_error" } }, dialects.chat.plain("length")].map(
      (json) => `${JSON.stringify(json, null, indent)}\n`,
    );
    for (const way of Object.keys(ways)) {
      const outcome = await call(t, way, generate, asEvents(busy), events(chat.join("")));
      assertHas(outcome, { ...succeeded, attempts: 2, possiblyBilled: 0 });
      assert.equal(outcome.seen?.length ?? outcome.text, way === "stream" ? chat.length : chat.join(""));
    }
    for (const way of ["fetch", "send"]) {
      assertHas(await call(t, way, generate, asEvents(limited)), {
        state: "succeeded",
        providerCode: "length",
        text: limited,
      });
      assertHas(await call(t, way, generate, asEvents(limited.slice(0, -3))), cut);
      assertHas(await call(t, way, {}, asEvents(busy)), { ...succeeded, text: busy });
    }
    assertHas(await call(t, "stream", generate, asEvents(limited)), { reason: "not_event_stream", attempts: 1 });
  }
});

test("bare text that calls itself an event stream reaches fetch as it comes", async (t) => {
  for (const init of [generate, { method: "POST" }, {}]) {
    const response = await client.fetch((await serve(t, events("Pay ", hang))).url, init);
    const reader = response.body.getReader();
    assert.equal(Buffer.from((await settles(reader.read(), 4000)).value).toString(), "Pay ");
    await reader.cancel();
    assertHas(await call(t, "fetch", init, events("Pay ", endWith("1000"))), { ...succeeded, text: "Pay 1000" });
    assertHas(await call(t, "fetch", init, events("Pay ", reset)), { reason: "incomplete", text: undefined });
  }
  assertHas(await call(t, "stream", generate, events("Pay")), { state: "failed", reason: "not_event_stream" });
  // A line that is no field does not excuse the events after it.
  assertHas(await call(t, "fetch", generate, events(`hello\n\n${chat[0]}`)), cut);
});

test("a model's plain text is neither held back nor taken for a stream", async (t) => {
  for (const text of ["Hello", "data: the figures\n", '{"error":"none"}\n{"a":', "<html><p>Your page"]) {
    const { url } = await serve(t, partly(200, text, after(200, end), typedAs("text/plain")));
    assertHas(await ways.fetch(client, `${url}/v1/completions`, generate), { ...succeeded, text });
  }
});

test("a blank or HTML 200 to a generate is retried where JSON was expected", async (t) => {
  for (const fault of [
    reply(200),
    reply(200, " \n\n", typedAs("application/json")),
    reply(200, page, typedAs("text/html")),
  ]) {
    for (const way of ["fetch", "send"]) {
      const { url } = await serve(t, fault, ok);
      assertHas(await ways[way](client, `${url}/v1/chat/completions`, generate), { ...succeeded, attempts: 2 });
      assertHas(await call(t, way, { ...generate, ...wantsJson }, fault), { state: "failed", possiblyBilled: 2 });
      assertHas(await call(t, way, generate, fault), { ...succeeded, attempts: 1 });
    }
  }
});

test("a plain answer that comes after minutes of blank lines corrects fetch's outcome", async (t) => {
  const late = (body) => call(t, "fetch", { ...generate, ...wantsJson }, partly(200, "\n", after(1300, endWith(body))));
  const [limited, broke, blank] = await Promise.all(
    [JSON.stringify(dialects.chat.plain("length")), '{"error":{"code":402}}', "\n"].map(late),
  );
  assertHas(limited, { state: "succeeded", reason: "incomplete", providerCode: "length" });
  assertHas(broke, { state: "failed", reason: "quota_exhausted", text: '\n{"error":{"code":402}}' });
  assertHas(blank, cut);
});

test("an answer that a limit stopped is forwarded; a blocked prompt fails", async (t) => {
  const body = dialects.chat.plain("length");
  const forwarded = toResponse(await client.send((await serve(t, reply(200, body))).url, generate));
  assert.deepEqual([forwarded.status, await forwarded.json()], [200, body]);
  const blocked = await call(t, "send", generate, reply(200, { promptFeedback: { blockReason: "SAFETY" } }));
  assertHas(blocked, { state: "failed", reason: "rejected", providerCode: "SAFETY", attempts: 1 });
});

test("an error that no repeat can mend is not retried from inside a stream", async (t) => {
  for (const [code, attempts] of Object.entries({ bio_policy: 1, invalid_image_url: 1, vector_store_timeout: 4 })) {
    const failure = typed({ type: "response.failed", response: { error: { code } } });
    assertHas(await call(t, "stream", generate, events(responses[0] + failure)), { providerCode: code, attempts });
  }
});

test("a finished answer ends though pings go on", async (t) => {
  const pings = (_, response) => {
    const timer = setInterval(() => response.write(": ping\n\n"), 100);
    response.on("close", () => clearInterval(timer));
  };
  const ends = Object.keys(ways).map((way) => call(t, way, generate, events(chat.slice(0, 4).join(""), pings)));
  for (const outcome of await settles(Promise.all(ends), 20_000)) assertHas(outcome, succeeded);
});

test("an answer that goes on after a finish word must finish again", async (t) => {
  assertHas(await call(t, "stream", generate, events(chat[0] + chunk({}, "tool_calls") + chat[1])), cut);
});

test("a Vercel stream that is aborted or fails is no success, whatever follows", async (t) => {
  const { opening, content } = dialects.vercel;
  const ending = (last) => events([...opening, ...content, data(last), chat.at(-1)].join(""));
  for (const way of Object.keys(ways)) {
    assertHas(await call(t, way, generate, ending({ type: "abort" })), { ...cut, providerCode: "abort", attempts: 1 });
    assertHas(await call(t, way, { method: "POST" }, ending({ type: "abort" })), { state: "unknown" });
    assertHas(await call(t, way, generate, ending({ type: "error", errorText: "No" })), { reason: "server_error" });
  }
});

test("an app's own `start` event does not make its stream Vercel's", async (t) => {
  const text = [{ type: "start" }, { type: "token", text: "Pay" }, { type: "end" }].map(data).join("");
  assertHas(await call(t, "fetch", generate, events(text)), { ...succeeded, text });
});

test("Ollama's lines stream as they come, and an error line fails the answer", async (t) => {
  const [first] = dialects.ollama.content;
  let finish;
  const { url } = await serve(t, (_, response) => {
    response.writeHead(200, NDJSON).write(first);
    finish = () => response.end('{"error":"model runner has stopped"}\n');
  });
  const response = await client.sdkFetch(url, generate);
  const reader = response.body.getReader();
  assert.equal(Buffer.from((await reader.read()).value).toString(), first);
  finish();
  await assert.rejects(async () => {
    while (!(await reader.read()).done);
  });
  assertHas(outcomeOf(response), { state: "failed", reason: "server_error", attempts: 1 });
});

test("other NDJSON is whole at a clean end, and a read's rows are only data", async (t) => {
  const rows = ['{"error":{"code":1}}', '{"model":"m","done":true}', "[DONE]", "7"];
  const read = await call(t, "stream", {}, reply(200, rows.join("\r\n\r\n"), NDJSON));
  assertHas(read, { ...succeeded, seen: rows.map((row) => ({ type: "message", data: row, id: "" })) });
  assertHas(await call(t, "stream", {}, reply(200, "", NDJSON)), { ...succeeded, seen: [] });
  assertHas(await call(t, "send", { method: "POST" }, reply(200, `${rows[0]}\n{}\n`, NDJSON)), succeeded);
  assertHas(await call(t, "stream", generate, reply(200, "{}\n{}\n", NDJSON)), succeeded);
  assertHas(await call(t, "stream", generate, reply(200, '{}\n{"a', NDJSON)), cut);
  assertHas(await call(t, "stream", generate, partly(200, "{}\n", reset, NDJSON)), cut);
  const long = partly(200, "x".repeat(5000), hang, NDJSON);
  assertHas(await call(t, "stream", { maxEventBytes: 4096 }, long), { reason: "too_large" });
});

test("an overload after message_start is retried, and the SDK sees one message", async (t) => {
  const server = await serve(
    t,
    events(anthropic.slice(0, 2).join(""), endWith(overloaded)),
    events(anthropic.join("")),
  );
  const sdk = new Anthropic({ baseURL: server.url, apiKey: "k", ...client.sdkOptions });
  const message = await sdk.messages.stream({ model: "m", max_tokens: 9, messages: [] }).finalMessage();
  assert.deepEqual([message.content[0].text, server.calls.length], ["Pay 1000", 2]);
});

test("opening events are not held where no retry could follow, and reasoning and tool calls never are", async (t) => {
  const toolUse = typed({ type: "content_block_start", content_block: { type: "tool_use", id: "t", name: "pay" } });
  for (const [text, init] of [
    [anthropic[0], { ...generate, maxAttempts: 1 }],
    [anthropic[0], { method: "POST" }],
    [toolUse, generate],
    [chunk({ reasoning_content: "Hm" }), generate],
    [chunk({ tool_calls: [{ index: 0, function: { name: "pay" } }] }), generate],
  ]) {
    const loop = client.stream((await serve(t, events(text, hang))).url, init)[Symbol.asyncIterator]();
    assert.equal((await settles(loop.next(), 4000)).done, false);
    await loop.return();
  }
});

test("a JSON-RPC error and an agent's session.error are events for the caller", async (t) => {
  const rpc = `event: message\n${data({ jsonrpc: "2.0", id: 1, error: { code: -32601, message: "No such method" } })}`;
  const failure = {
    type: "session.error",
    error: { type: "model_overloaded_error", retry_status: { type: "retrying" } },
  };
  const agent = [failure, { type: "agent.message" }, { type: "session.status_idle" }].map(typed).join("");
  for (const text of [rpc, agent]) {
    for (const init of [{ method: "POST" }, generate, {}]) {
      assertHas(await call(t, "fetch", init, events(text)), { ...succeeded, attempts: 1, text });
    }
  }
  const paused = "id: 1\nretry: 50\ndata: \n\n";
  assertHas(await call(t, "fetch", { method: "POST" }, events(paused)), { ...succeeded, text: paused });
});

test("a read's stream does not pass down a deadline that it will not keep", async (t) => {
  const server = await serve(t, reply(200, "data: 1\n\n", SSE));
  for (const init of [{}, { deadlineMs: 9000 }]) await ways.stream(client, server.url, init);
  assert.deepEqual(
    server.calls.map(({ headers }) => "x-deadline-ms" in headers),
    [false, true],
  );
});

test("a captive portal's page leaves a JSON write in doubt", async (t) => {
  const [write, html] = [{ method: "POST", ...wantsJson }, typedAs("text/html; charset=utf-8")];
  const portal = reply(200, page, html);
  for (const way of ["fetch", "send"]) {
    assertHas(await call(t, way, write, portal), { state: "unknown", attempts: 1, text: page.slice(1) });
    assertHas(await call(t, way, write, partly(200, "", after(1200, endWith(page)), html)), { state: "unknown" });
    assertHas(await call(t, way, { ...write, effect: "idempotent" }, portal, ok), { ...succeeded, attempts: 2 });
    // PHP's default type, a fragment, a form, and a caller that knows better.
    for (const body of ['{"id":1}', "", "<li>Saved</li>"])
      assertHas(await call(t, way, write, reply(200, body, html)), succeeded);
    for (const accept of ["text/html, application/json", "*/*"]) {
      assertHas(await call(t, way, { method: "POST", headers: { accept } }, portal), succeeded);
    }
    assertHas(await call(t, way, { ...write, classify: () => ({ applied: true }) }, portal), succeeded);
  }
  const server = await serve(t, portal);
  const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
  assertHas(await queue.send(server.url, { ...write, body: "{}" }), { state: "unknown" });
  assert.equal(server.calls.length, 1);
});
