// The AI SDK's `Chat` with `chatTransport`, on a `resumable` route whose provider has `sdkFetch`.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import { Chat } from "@ai-sdk/react";
import { convertToModelMessages, generateText, streamText } from "ai";
import express from "express";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { chatError, chatTransport } from "resilient-fetch/ai";
import { memoryLedger, resumable } from "resilient-fetch/server";
import { listen } from "../server/setup.mjs";
import { chat as words, data, dialects, SSE } from "../streams/dialects.mjs";
import { assertHas, rejection, until } from "../support/expect.mjs";
import { events, hang, quick, reply, reset, serve } from "../support/server.mjs";
import { startModel } from "./chat-model.mjs";

const SECRET = "The provider's own words";
const refusal = (status, code, headers) =>
  reply(status, { error: { code, message: SECRET } }, { "x-request-id": "req_1", ...headers });
const textsOf = ({ messages }) => messages.slice(1).map(({ parts }) => parts.map(({ text }) => text ?? "").join(""));

async function openChat(t, model, { onError, hasParent, login } = {}) {
  const client = new ResilientFetch(quick);
  let [wire, runs] = ["", 0];
  const app = express().all(
    "/",
    express.json(),
    resumable.express(memoryLedger(), { scope: "ann" }),
    async (req, res) => {
      runs++;
      const { sdkFetch } = hasParent ? client.with({ parent: req }) : client;
      const openai = createOpenAI({ baseURL: model.url, apiKey: "none", fetch: sdkFetch });
      const messages = await convertToModelMessages(req.body.messages);
      const result = streamText({ model: openai.chat("m"), messages, onError() {} });
      const noted = (error) => {
        const text = onError?.(error) ?? "An error occurred.";
        wire += text;
        return text;
      };
      await result.pipeUIMessageStreamToResponse(res, { onError: noted });
    },
  );
  const transport = chatTransport(new ResilientFetch({ ...quick, ...login }), { api: await listen(t, app) });
  return { chat: new Chat({ transport }), wire: () => wire, runs: () => runs };
}

async function ask(t, answers, options) {
  const model = await serve(t, ...[answers].flat());
  const opened = await openChat(t, model, options);
  await opened.chat.sendMessage({ text: "hi" });
  return { ...opened, calls: model.calls, outcome: opened.chat.error?.outcome };
}

describe("a route's error", { concurrency: true }, () => {
  test("with no cause, it is one run of the route", async (t) => {
    for (const [answer, count] of [
      [refusal(429, "insufficient_quota"), 1],
      [refusal(503), 4],
    ]) {
      const { chat, calls, runs } = await ask(t, answer);
      assert.deepEqual([runs(), calls.length, chat.error.errorText], [1, count, "An error occurred."]);
    }
  });

  test("outcomeOf finds a refusal that the SDK would not retry", async (t) => {
    const { url } = await serve(t, refusal(400, "context_length_exceeded"));
    const openai = createOpenAI({ baseURL: url, apiKey: "none", fetch: new ResilientFetch().sdkFetch });
    const error = await rejection(generateText({ model: openai.chat("m"), prompt: "hi" }));
    assert.equal(error.message, SECRET);
    assertHas(outcomeOf(error), { httpStatus: 400, providerCode: "context_length_exceeded", requestId: "req_1" });
  });

  for (const hasParent of [false, true]) {
    const options = { onError: chatError, hasParent };
    const rows = [
      [
        refusal(429, "insufficient_quota"),
        1,
        {
          reason: "quota_exhausted",
          next: "check_billing",
          providerCode: "insufficient_quota",
          requestId: "req_1",
          possiblyBilled: 0,
        },
      ],
      [
        refusal(400, "context_length_exceeded"),
        1,
        { reason: "invalid_request", next: "fix_request", providerCode: "context_length_exceeded", httpStatus: 400 },
      ],
      [refusal(529), 4, { reason: "overloaded", next: "try_later", possiblyBilled: 0 }],
      [refusal(503, "busy", { "x-should-retry": "false" }), 1, { reason: "overloaded" }],
      [reset, 2, { reason: "network", possiblyBilled: 2 }],
      [
        refusal(401, "invalid_api_key"),
        1,
        { reason: "server_error", next: "try_later", providerCode: "invalid_api_key" },
      ],
    ];
    for (const [answer, count, expected] of rows) {
      test(`chatError gives ${expected.reason} in ${count} calls, ${hasParent ? "with" : "without"} parent`, async (t) => {
        const refresh = t.mock.fn();
        const login = { headers: () => ({ authorization: "Bearer ann" }), owner: null, refresh };
        const { chat, outcome, calls, wire } = await ask(t, answer, { ...options, login });
        assertHas(outcome, { state: "failed", ...expected });
        assert.deepEqual([calls.length, refresh.mock.callCount(), chat.error.errorText], [count, 0, undefined]);
        assert.ok(!wire().includes(SECRET));
        assert.deepEqual(textsOf(chat), []);
      });
    }

    test(`a wait reaches the page, ${hasParent ? "with" : "without"} parent`, async (t) => {
      const long = await ask(t, refusal(429, "slow_down", { "retry-after": "900" }), options);
      assert.equal(long.outcome.reason, "rate_limited");
      assert.ok(Math.abs(long.outcome.retryAt - Date.now() - 900_000) < 30_000);

      const short = await ask(
        t,
        [refusal(429, "slow_down", { "retry-after": "1" }), reply(200, words.join(""), SSE)],
        options,
      );
      assert.deepEqual([textsOf(short.chat), short.runs()], [["Pay 1000"], hasParent ? 2 : 1]);
      assert.ok(short.calls[1].at - short.calls[0].at >= 990);
    });
  }

  test("an error event of the provider's keeps its cause, and the words before it", async (t) => {
    const [options, answer] = [{ onError: chatError, hasParent: true }, reply(200, words.join(""), SSE)];
    const event = (code) => data({ error: { code, message: SECRET } });
    for (const [providerCode, reason, next] of [
      ["insufficient_quota", "quota_exhausted", "check_billing"],
      ["server_is_overloaded", "overloaded", "regenerate"],
      ["invalid_api_key", "server_error", "regenerate"],
    ]) {
      const { chat, outcome, wire } = await ask(t, [events(words[0] + event(providerCode)), answer], options);
      assertHas(outcome, { reason, providerCode, next, possiblyBilled: 1 });
      assert.deepEqual([textsOf(chat), wire().includes(SECRET)], [["Pay "], false]);
    }
    const overloaded = (_, response) => response.end(event("server_is_overloaded"));
    for (const early of [
      events(event("server_is_overloaded")),
      events(`: ping\n\n${dialects.chat.opening}`, overloaded),
    ]) {
      for (const hasParent of [true, false]) {
        const { outcome, calls } = await ask(t, early, { ...options, hasParent });
        assertHas({ ...outcome, calls: calls.length }, { reason: "overloaded", next: "try_later", calls: 4 });
      }
    }
  });

  test("the route's own text is errorText, and nowhere else", async (t) => {
    const own = "This workspace has used its credits.";
    for (const answer of [refusal(402), events(words[0] + data({ error: { message: SECRET } }))]) {
      const { chat, outcome } = await ask(t, answer, { onError: () => own });
      assert.equal(chat.error.errorText, own);
      assert.ok(!(chat.error.message + JSON.stringify(outcome)).includes("credits"));
    }
  });
});

test("headers, body and credentials take every form that the SDK's own transport does", async (t) => {
  const server = await serve(t, events(data({ type: "start" }) + data({ type: "finish" })));
  const modes = [];
  const client = new ResilientFetch({ fetch: (url, init) => (modes.push(init.credentials), fetch(url, init)) });
  let turn = 0;
  const forms = [(make) => make(), (make) => Promise.resolve(make()), (make) => make, (make) => async () => make()];
  for (const form of forms) {
    const headers = form(() => ({ "x-turn": `${++turn}`, "x-none": undefined }));
    const [body, credentials] = [form(() => ({ model: "m" })), form(() => "include")];
    const chat = new Chat({
      id: "c",
      transport: chatTransport(client, { api: server.url, headers, body, credentials }),
    });
    await chat.sendMessage({ text: "hi" });
    await chat.sendMessage({ text: "hi" });
  }
  assert.equal(server.calls.map(({ headers }) => headers["x-turn"] + (headers["x-none"] ?? "")).join(""), "11223456");
  assert.deepEqual(new Set(modes), new Set(["include"]));
  for (const { body } of server.calls)
    assert.deepEqual(Object.keys(JSON.parse(body)), ["model", "id", "messages", "trigger"]);

  await new Chat({
    id: "c",
    transport: chatTransport(client, { api: server.url, body: ({ id }) => ({ only: id }) }),
  }).sendMessage({ text: "hi" });
  assert.equal(`${server.calls.at(-1).body}`, '{"only":"c"}');
});

test("a stop and a resume leave one whole message, where the route names none", async (t) => {
  const model = await startModel(t);
  const { chat } = await openChat(t, model, { hasParent: true });
  const sent = chat.sendMessage({ text: "hi" });
  await model.called(1);
  model.say("One ");
  await until(() => textsOf(chat)[0] === "One ");
  await chat.stop();
  await sent;
  const resumed = chat.resumeStream();
  await until(() => chat.status === "streaming");
  model.say("two");
  model.end();
  await resumed;
  assert.deepEqual([textsOf(chat), chat.error], [["One two"], undefined]);
});

test("a replay builds every kind of earlier part again, and runs no tool twice", async (t) => {
  const providerMetadata = { a: { b: 1 } };
  const call = (id, state, more) => ({ type: "tool-book", toolCallId: id, state, input: { room: 7 }, ...more });
  const parts = [
    { type: "step-start" },
    { type: "reasoning", id: "r", text: "Hm.", state: "done", providerMetadata },
    { type: "text", text: "Look.", state: "done", providerMetadata },
    { type: "file", mediaType: "image/png", url: "data:," },
    { type: "source-url", sourceId: "s", url: "https://example.com/", title: "A" },
    { type: "data-weather", id: "w", data: { sun: true } },
    call("1", "output-available", {
      output: 1,
      title: "T",
      callProviderMetadata: providerMetadata,
      resultProviderMetadata: providerMetadata,
    }),
    call("2", "output-error", { errorText: "No." }),
    call("3", "output-denied", { approval: { id: "a3", approved: false, reason: "No." } }),
    call("4", "output-available", { type: "dynamic-tool", toolName: "find", output: 2, providerExecuted: true }),
    call("5", "approval-responded", {
      approval: { id: "a5", approved: true, signature: "s", requestReason: "Costly" },
    }),
    call("6", "approval-responded", { approval: { id: "a6", approved: false } }),
  ];
  const turn = [
    { type: "start", messageMetadata: { late: true } },
    { type: "tool-output-available", toolCallId: "5", output: 3 },
    { type: "tool-output-denied", toolCallId: "6" },
    { type: "text-start", id: "t" },
    { type: "text-delta", id: "t", delta: "Done." },
    { type: "text-end", id: "t" },
    { type: "finish" },
  ].map(data);
  async function play(...answers) {
    const [server, onToolCall] = [await serve(t, ...answers), t.mock.fn()];
    const messages = structuredClone([{ id: "m", role: "assistant", metadata: { early: true }, parts }]);
    const chat = new Chat({
      messages,
      onToolCall,
      transport: chatTransport(new ResilientFetch(), { api: server.url }),
    });
    const sent = chat.sendMessage();
    await until(() => chat.lastMessage.parts.at(-1).text === "Done.");
    if (answers.length > 1) await chat.stop();
    await sent;
    await chat.resumeStream();
    assert.deepEqual([chat.error, onToolCall.mock.callCount(), server.calls.length], [undefined, 0, answers.length]);
    return JSON.parse(JSON.stringify(chat.messages));
  }
  const all = events(turn.join(""));
  assert.deepEqual(await play(events(turn.slice(0, 5).join(""), hang), all), await play(all));
});
