import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { assertHas, rejection } from "../support/expect.mjs";
import { events, hang, ok, quick, reply, reset, serve } from "../support/server.mjs";
import { anthropic, chat, overloaded, ping, typed } from "./dialects.mjs";
import { drained } from "./reading.mjs";

const client = new ResilientFetch({ ...quick, retryBudget: false });
const generate = { method: "POST", effect: "generate" };
const cut = { state: "failed", reason: "incomplete", next: "regenerate", attempts: 1 };

const drain = (server, init = generate) => drained(client.stream(server.url, init));

test("events are parsed as the standard says, a byte at a time", async () => {
  const bytes = new TextEncoder().encode(
    "\ufeff: hi\r\nid: 1\revent: a\ndata:  xin chào\r\ndata\ndata:สวัสดี🙂\n\nretry: 5\nevent: dropped\n\nid: \0\ndata: \ufeffb\r\r",
  );
  const body = ReadableStream.from(Array.from(bytes, (byte) => Uint8Array.of(byte)));
  const fetch = async () => new Response(body, { headers: { "content-type": "Text/Event-Stream; charset=utf-8" } });
  const seen = [
    { type: "a", data: " xin chào\n\nสวัสดี🙂", id: "1" },
    { type: "message", data: "\ufeffb", id: "1" },
  ];
  assertHas(await drain({ url: "http://127.0.0.1/" }, { fetch }), { state: "succeeded", seen });
});

test("a stream that stays open after its last event is whole, and is closed", async (t) => {
  const server = await serve(t, events(chat.join(""), hang));
  assertHas(await drain(server), { state: "succeeded", threw: false });
  await server.calls[0].closed;
});

test("silence trips the idle timer, pings do not, and the deadline bounds both", async (t) => {
  const init = { ...generate, idleTimeoutMs: 400, deadlineMs: 2500 };
  assertHas(await drain(await serve(t, events("", hang)), init), {
    state: "failed",
    reason: "timeout",
    attempts: 2,
    stoppedBy: "attempts",
  });
  assertHas(await drain(await serve(t, events(chat[0], hang)), init), cut);
  const pings = (_, response) => {
    const timer = setInterval(() => response.write(`: alive\n\n${ping}`), 20);
    response.on("close", () => clearInterval(timer));
  };
  assertHas(await drain(await serve(t, events("", pings)), { ...init, deadlineMs: 1200 }), {
    state: "failed",
    attempts: 1,
    stoppedBy: "deadline",
  });
});

test("an overloaded_error is retried before the first token, and never after", async (t) => {
  for (const start of ["", anthropic[0]]) {
    const retried = await drain(await serve(t, events(start + overloaded), events(anthropic.join(""))));
    assertHas(retried, { state: "succeeded", attempts: 2, possiblyBilled: 0 });
    assert.equal(retried.seen.length, anthropic.length);
  }
  const late = await drain(await serve(t, events(anthropic.slice(0, 3).join("") + overloaded), ok));
  assertHas(late, { ...cut, reason: "overloaded", providerCode: "overloaded_error", threw: true });
  assert.equal(late.seen.length, 3);
});

test("providers' other endings keep their cause", async (t) => {
  for (const [text, expected] of [
    [
      typed({ type: "response.failed", response: { error: { code: "insufficient_quota" } } }),
      { state: "failed", reason: "quota_exhausted" },
    ],
    [
      typed({ type: "response.incomplete", response: { incomplete_details: { reason: "max_output_tokens" } } }),
      { state: "succeeded", reason: "incomplete", providerCode: "max_output_tokens" },
    ],
    [
      'data: {"promptFeedback":{"blockReason":"SAFETY"}}\n\n',
      { state: "failed", reason: "rejected", providerCode: "SAFETY" },
    ],
    [
      `${chat[0].repeat(20)}data: {"choices":[{"delta":{},"finish_reason":"error"}]}\n\ndata: [DONE]\n\n`,
      { state: "failed", reason: "server_error" },
    ],
  ]) {
    assertHas(await drain(await serve(t, events(text))), { attempts: 1, ...expected });
  }
});

test("an unrecognised stream ends well at a clean end, or by the caller's rule", async (t) => {
  const text = 'data: {"error":"a log line"}\n\ndata: last\n\ndata: more\n\n';
  assertHas(await drain(await serve(t, events(text)), {}), { state: "succeeded" });
  assertHas(await drain(await serve(t, events(text, reset)), {}), cut);
  const ruled = await drain(await serve(t, events(text, hang)), { isLastEvent: (event) => event.data === "last" });
  assert.deepEqual([ruled.state, ruled.seen.length], ["succeeded", 2]);
  assertHas(await drain(await serve(t, events(text)), { isLastEvent: () => false }), cut);
});

test("a reply that is not an event stream says so, and stays readable", async (t) => {
  assertHas(await drain(await serve(t, ok)), { state: "failed", reason: "not_event_stream", attempts: 1, threw: true });
  const outcome = await client.stream((await serve(t, reply(401, "who?"))).url).outcome;
  assert.deepEqual([outcome.reason, await outcome.response.text()], ["auth", "who?"]);
});

test("a write's cut stream was applied, is not repeated, and still throws", async (t) => {
  assertHas(await drain(await serve(t, events(chat[0], reset)), { method: "POST" }), {
    state: "succeeded",
    reason: "incomplete",
    attempts: 1,
    threw: true,
  });
  assertHas(await drain(await serve(t, events(overloaded)), { method: "POST" }), {
    state: "unknown",
    attempts: 1,
    threw: true,
  });
});

test("an event past the cap is refused", async (t) => {
  const server = await serve(t, events(`data: ${"x".repeat(5000)}`, hang));
  assertHas(await drain(server, { maxEventBytes: 4096 }), { state: "failed", reason: "too_large", attempts: 1 });
});

test("leaving the loop closes the connection and is cancelled; no event waits for the next", async (t) => {
  const server = await serve(t, events(chat[0], hang));
  const phases = [];
  const stream = client.stream(server.url, {
    ...generate,
    onStatus: (status) => phases.push(status.phase ?? status.state),
  });
  for await (const event of stream) if (event) break;
  assertHas(await stream.outcome, { state: "cancelled", reason: undefined, possiblyBilled: 1 });
  assert.deepEqual([phases, client.stats().inFlight], [["sending", "streaming", "cancelled"], 0]);
  await server.calls[0].closed;
});

test("a slow reader holds the server back and is not taken for silence", async () => {
  let made = 0;
  const event = new TextEncoder().encode(`data: ${"x".repeat(10_000)}\n\n`);
  const body = new ReadableStream({
    pull: (controller) => (made++ < 100 ? controller.enqueue(event) : controller.close()),
  });
  const fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
  const stream = client.stream("http://127.0.0.1/", { fetch, idleTimeoutMs: 100 });
  await sleep(400);
  assert.ok(made < 12, `${made}`);
  assert.equal((await Array.fromAsync(stream)).length, 100);
});

test("a double click shares one stream", async (t) => {
  const server = await serve(t, events(chat.join("")));
  const both = await Promise.all([1, 2].map(() => drain(server, { ...generate, jobId: "question" })));
  assert.deepEqual([...both.map(({ seen }) => seen.length), server.calls.length], [5, 5, 1]);
});

test("fetch passes a stream's bytes through, and fails a cut one without an AbortError", async (t) => {
  const whole = `\ufeff: hello\r\n\r\n${chat.join("")}`;
  const response = await client.fetch((await serve(t, events(overloaded), events(whole))).url, generate);
  assert.deepEqual(Buffer.from(await response.arrayBuffer()), Buffer.from(whole));
  assertHas(outcomeOf(response), { state: "succeeded", attempts: 2 });
  for (const ending of [undefined, reset, hang]) {
    const broken = await client.fetch((await serve(t, events(chat[0], ending))).url, {
      ...generate,
      idleTimeoutMs: 300,
    });
    const error = await rejection(broken.text());
    assert.equal(error.name, "ResilientFetchError");
    assertHas(error.outcome, cut);
  }
});

test("send does not take a cut stream for a whole answer", async (t) => {
  const outcome = await client.send((await serve(t, events(chat[0]), events(chat.join("")))).url, generate);
  assert.deepEqual([outcome.attempts, await outcome.response.text()], [2, chat.join("")]);
});
