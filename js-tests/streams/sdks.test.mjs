import assert from "node:assert/strict";
import { test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { APICallError, generateText, streamText } from "ai";
import OpenAI from "openai";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { assertHas, rejection } from "../support/expect.mjs";
import { events, hang, quick, reply, reset, serve } from "../support/server.mjs";
import { anthropic, chat } from "./dialects.mjs";

const question = { model: "m", max_tokens: 9, messages: [{ role: "user", content: "How much?" }] };

// Each SDK is made with its retries on or off, and gives its calls under the same names.
const sdks = {
  openai(client, baseURL, retries, more) {
    const sdk = new OpenAI({
      baseURL,
      apiKey: "k",
      ...(retries ? { fetch: client.sdkFetch } : client.sdkOptions),
      ...more,
    });
    return {
      ask: () => sdk.chat.completions.create(question),
      stream: async () =>
        (await Array.fromAsync(await sdk.chat.completions.create({ ...question, stream: true })))
          .map((chunk) => chunk.choices[0].delta.content ?? "")
          .join(""),
      write: () => sdk.batches.create({ input_file_id: "f" }),
      isRateLimit: (error) => error instanceof OpenAI.RateLimitError,
      dialect: chat,
    };
  },
  anthropic(client, baseURL, retries, more) {
    const sdk = new Anthropic({
      baseURL,
      apiKey: "k",
      ...(retries ? { fetch: client.sdkFetch } : client.sdkOptions),
      ...more,
    });
    return {
      ask: () => sdk.messages.create(question),
      stream: async () =>
        (await Array.fromAsync(await sdk.messages.create({ ...question, stream: true })))
          .map((event) => event.delta?.text ?? "")
          .join(""),
      write: () => sdk.messages.batches.create({ requests: [] }),
      isRateLimit: (error) => error instanceof Anthropic.RateLimitError,
      dialect: anthropic,
    };
  },
  vercel(client, baseURL, retries) {
    const call = (fetch) => ({
      model: createOpenAI({ baseURL, apiKey: "k", fetch }).chat("m"),
      prompt: "How much?",
      maxRetries: retries ? 2 : 0,
    });
    return {
      ask: () => generateText(call(client.sdkFetch)),
      async stream() {
        let text = "";
        for await (const part of streamText({ ...call(client.sdkFetch), onError() {} }).fullStream) {
          if (part.type === "error") throw part.error;
          if (part.type === "text-delta") text += part.text;
        }
        return text;
      },
      write: () => generateText(call((input, init) => client.sdkFetch(input, { ...init, effect: "write" }))),
      isRateLimit: (error) => APICallError.isInstance(error) && error.statusCode === 429,
      dialect: chat,
    };
  },
};

for (const [name, make] of Object.entries(sdks)) {
  for (const retries of [true, false]) {
    const label = `${name}, retries ${retries ? "on" : "off"}`;
    async function against(t, ...handlers) {
      const server = await serve(t, ...handlers);
      return { server, ...make(new ResilientFetch({ ...quick, idleTimeoutMs: 500 }), server.url, retries) };
    }

    test(`${label}: the origin sees one budget, and the typed error and outcome survive`, async (t) => {
      const limited = await against(
        t,
        reply(429, { error: { type: "rate_limit_error", message: "Slow down" } }, { "x-request-id": "r1" }),
      );
      const error = await rejection(limited.ask());
      assert.ok(limited.isRateLimit(error), error.stack);
      assertHas(outcomeOf(error), { state: "failed", reason: "rate_limited", attempts: 4, requestId: "r1" });
      assert.equal(limited.server.calls.length, 4);
      const dropped = await against(t, reset);
      assertHas(outcomeOf(await rejection(dropped.ask())), { state: "failed", reason: "network", possiblyBilled: 2 });
      assert.equal(dropped.server.calls.length, 2);
    });

    test(`${label}: a doubtful write is sent once`, async (t) => {
      for (const fault of [reset, reply(500)]) {
        const { server, write } = await against(t, fault);
        assert.equal(outcomeOf(await rejection(write())).state, "unknown");
        assert.equal(server.calls.length, 1);
      }
    });

    test(`${label}: a whole stream arrives, and a cut or stalled one throws`, async (t) => {
      const { dialect } = await against(t, hang);
      assert.equal(await (await against(t, reply(529), events(dialect.join("")))).stream(), "Pay 1000");
      for (const ending of [undefined, reset, hang]) {
        const { server, stream } = await against(t, events(dialect.slice(0, 3).join(""), ending));
        assertHas(outcomeOf(await rejection(stream())), { state: "failed", reason: "incomplete" });
        assert.equal(server.calls.length, 1);
      }
    });
  }
}

test("an SDK's own timeout does not repeat a write", async (t) => {
  const server = await serve(t, hang);
  const { write } = sdks.openai(new ResilientFetch(), server.url, true, { timeout: 500 });
  assert.equal(outcomeOf(await rejection(write())).state, "unknown");
  assert.equal(server.calls.length, 1);
});

test("under sdkOptions the deadline ends a call, and its outcome is reachable", async (t) => {
  for (const make of [sdks.openai, sdks.anthropic]) {
    const { ask } = make(new ResilientFetch({ deadlineMs: 300 }), (await serve(t, hang)).url, false);
    assertHas(outcomeOf(await rejection(ask())), { state: "failed", reason: "timeout", stoppedBy: "deadline" });
  }
});

test("an error inside a 200 reaches the SDK as an error", async (t) => {
  const server = await serve(t, reply(200, { error: { code: 429, message: "busy" } }));
  const { ask, isRateLimit } = sdks.openai(new ResilientFetch(quick), server.url, true);
  assert.ok(isRateLimit(await rejection(ask())));
  assert.equal(server.calls.length, 4);
});

test("a made-up error response is JSON and keeps the request id", async (t) => {
  const server = await serve(t, reply(200, { error: { code: 402, message: "spent" } }, { "x-request-id": "r1" }));
  const error = await rejection(sdks.openai(new ResilientFetch(quick), server.url, true).ask());
  assertHas(error, { status: 402, requestID: "r1" });
  assert.equal(error.headers.get("content-type"), "application/json");
});

test("one client under another adds no attempts", async (t) => {
  for (const name of ["fetch", "sdkFetch"]) {
    const server = await serve(t, reply(500));
    const client = new ResilientFetch({ ...quick, maxAttempts: 2, fetch: new ResilientFetch(quick)[name] });
    assertHas(await client.send(server.url), { state: "failed", attempts: 2 });
    assert.equal(server.calls.length, 2);
  }
});

test("an SDK's calls fail over between endpoints", async (t) => {
  const [hosted, standby] = [await serve(t, reply(503)), await serve(t, reply(200, { id: "local" }))];
  const client = new ResilientFetch({ endpoints: [{ baseUrl: hosted.url }, { baseUrl: standby.url, weight: 0 }] });
  assert.equal((await sdks.openai(client, hosted.url, false).ask()).id, "local");
  assert.equal(standby.calls[0].headers.authorization, undefined);
});
