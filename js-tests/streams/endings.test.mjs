// What a finish word and an error event prove, where gateways and routes do not use them as providers do.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { after, end, events, hang, quick, reply, reset, serve } from "../support/server.mjs";
import { chunk, data, dialects } from "./dialects.mjs";
import { ways } from "./reading.mjs";

const client = new ResilientFetch({ ...quick, retryBudget: false, cooldown: false });
const generate = { method: "POST", effect: "generate" };
const call = async (t, ...handlers) => ways.stream(client, (await serve(t, ...handlers)).url, generate);
const write = (text, next) => (request, response) => response.write(text, () => next(request, response));
const succeeded = { state: "succeeded", reason: undefined };

const candidate = (part, finishReason) => data({ candidates: [{ content: { parts: [part] }, finishReason }] });
const stopped = (content) => chunk({ content }, "stop");
const toolCall = { tool_calls: [{ index: 0, function: { name: "f", arguments: "{}" } }] };
const text = chunk({ content: "Let me look." });

describe("a stream goes on through a pause", { concurrency: true }, () => {
  const starts = {
    "after one chunk that has a finish reason": [stopped("a")],
    "after chunks that each have one": [stopped("a"), stopped("b")],
    "after one that came before any text": [chunk({ role: "assistant" }, "stop")],
    "after one that followed only thoughts": [chunk({ reasoning_content: "Hm." }), chunk({}, "stop")],
    "after a request for a tool": [text, chunk(toolCall), chunk({}, "tool_calls")],
    "after a request for a tool that says stop": [text, text, chunk(toolCall), chunk({}, "stop")],
    "after a finish reason that more text followed": [text, chunk({}, "stop"), text, chunk({}, "stop")],
  };
  const ofGemini = {
    "after Gemini's chunks that each say STOP": [candidate({ text: "a" }, "STOP"), candidate({ text: "b" }, "STOP")],
    "after Gemini's request for a tool": [{ text: "a" }, { text: "b" }, { functionCall: { name: "f" } }]
      .map((part) => candidate(part))
      .concat(candidate({ text: "" }, "STOP")),
  };
  for (const [name, start] of Object.entries({ ...starts, ...ofGemini })) {
    test(name, async (t) => {
      const rest = name in ofGemini ? candidate({ text: "The rest" }, "STOP") : stopped("The rest");
      const outcome = await call(t, events(start.join(""), write(": ping\n\n", after(6500, write(rest, end)))));
      assertHas(outcome, { ...succeeded, attempts: 1 });
      assert.match(outcome.seen.at(-1).data, /The rest/);
    });
  }

  test("but not after one finish reason that followed text", async (t) => {
    for (const answer of [text + chunk({}, "stop"), candidate({ text: "a" }) + candidate({ text: "b" }, "STOP")]) {
      assertHas(await call(t, events(answer, hang)), succeeded);
    }
  });
});

test("a cut is the end only after a finish reason that can be believed", async (t) => {
  const pinged = write(": ping\n\n", after(50, reset));
  for (const [answer, next, state] of [
    [text + chunk({}, "stop"), pinged, "succeeded"],
    [text + chunk({}, "tool_calls"), reset, "succeeded"],
    [text + chunk({}, "tool_calls"), after(200, pinged), "failed"],
    [stopped("a"), reset, "failed"],
    [stopped("a") + stopped("b"), reset, "failed"],
    [stopped("a") + stopped("b"), end, "succeeded"],
    [`${stopped("a")}${stopped("b")}data: {"choi`, end, "failed"],
    [`${stopped("a")}${stopped("b")}data: [DONE]\n\n`, reset, "succeeded"],
    [candidate({ text: "a" }, "STOP").trimEnd(), end, "succeeded"],
  ]) {
    assert.equal((await call(t, events(answer, next))).state, state, answer);
  }
});

test("a response that was only queued is no clean success", async (t) => {
  const { url } = await serve(t, reply(200, { id: "r", object: "response", status: "queued" }));
  assertHas(await client.send(url, generate), { reason: "incomplete", providerCode: "queued", attempts: 1 });
});

describe("Gemini's interactions", () => {
  const { opening, content, ending } = dialects.interactions;
  const error = (code) => data({ event_type: "error", error: { code, message: "No." } });
  const numbered = (event, id) => event.replace('{"event_type"', `{"event_id":"${id}","event_type"`);

  test("an error event is retried only if its code may pass", async (t) => {
    for (const [providerCode, reason, attempts] of [
      ["safety", "rejected", 1],
      ["prohibited_content", "rejected", 1],
      ["invalid_request", "invalid_request", 1],
      ["not_found", "not_found", 1],
      ["quota_exceeded", "quota_exhausted", 1],
      ["service_unavailable", "overloaded", 4],
    ]) {
      const outcome = await call(t, events(opening[0] + error(providerCode)));
      assertHas(outcome, { state: "failed", reason, providerCode, attempts });
    }
  });

  test("a stream that has timed out is resumed, whether or not it closes", async (t) => {
    const start = numbered(opening[0], "e1") + numbered(content[0], "e2") + error("deadline_exceeded");
    for (const next of [end, hang]) {
      const rest = numbered(content[0], "e3") + numbered(ending("completed")[0], "e4");
      const server = await serve(t, events(start, next), events(error("deadline_exceeded")), events(rest));
      const outcome = await ways.stream(client, `${server.url}/interactions`, { ...generate, resumable: true });
      assertHas(outcome, { ...succeeded, attempts: 1 });
      assert.equal(outcome.seen.length, 4);
      assert.equal(
        `${server.calls[2].method} ${server.calls[2].url}`,
        "GET /interactions/i?stream=true&last_event_id=e2",
      );
    }
    assertHas(await call(t, events(start)), { state: "failed", reason: "timeout", providerCode: "deadline_exceeded" });
  });
});

test("an error event that names no cause is not retried", async (t) => {
  for (const [event, attempts] of [
    [data({ type: "start" }) + data({ type: "error", errorText: "An error occurred." }), 1],
    ["event: error\ndata: It broke.\n\n", 1],
    [data({ error: { message: "It broke." } }), 1],
    [data({ error: { message: "It broke." }, retryable: true }), 4],
    [data({ error: { code: "server_error" } }), 4],
  ]) {
    assertHas(await call(t, events(event)), { state: "failed", reason: "server_error", attempts }, event);
  }
});
