// The AI SDK's own `streamText` response, as a chat route serves it, and its own transport on the page's side.

import assert from "node:assert/strict";
import { test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import { DefaultChatTransport, readUIMessageStream, streamText } from "ai";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { chat, chunk, overloaded, SSE } from "../streams/dialects.mjs";
import { ways } from "../streams/reading.mjs";
import { assertHas, rejection } from "../support/expect.mjs";
import { after, events, hang, quick, reply, reset, serve } from "../support/server.mjs";

const client = new ResilientFetch({ ...quick, retryBudget: false, cooldown: false });
const generate = { method: "POST", effect: "generate" };
const start = chat.slice(0, 3).join("");
const endingIn = (word) => events(start + chunk({}, word) + chat.at(-1));

/** A chat route whose model plays `script`. `interfere` is called once the page has been sent the text. */
async function route(t, script, interfere = () => {}) {
  const provider = createOpenAI({ baseURL: (await serve(t, ...script)).url, apiKey: "k" });
  return serve(t, (call, response) => {
    const stopper = new AbortController();
    const result = streamText({
      model: provider.chat("m"),
      prompt: "How much?",
      maxRetries: 0,
      abortSignal: stopper.signal,
      onChunk: ({ chunk: part }) => void (part.text === "00" && after(100, interfere)(stopper, response)),
      onError() {},
    });
    result.pipeUIMessageStreamToResponse(response).catch(() => response.destroy());
  });
}

const abort = (stopper) => stopper.abort();

test("its answer is whole, and one that a limit or a filter stopped says so", async (t) => {
  for (const [word, providerCode] of [["stop"], ["length", "length"], ["content_filter", "content-filter"]]) {
    const { url } = await route(t, [endingIn(word)]);
    for (const way of Object.keys(ways)) {
      const expected = { state: "succeeded", reason: providerCode && "incomplete", providerCode, attempts: 1 };
      assertHas(await ways[way](client, url, generate), expected, `${way} ${word}`);
    }
  }
});

test("an abort, a cut or a failure of the model is no success", async (t) => {
  for (const [name, answer, interfere] of [
    ["the route aborts", events(start, hang), abort],
    ["the route dies", events(start, hang), reset],
    ["a proxy closes cleanly", events(start, hang), (_, response) => response.end()],
    ["the model sends an error", events(start + overloaded)],
    ["the model's stream ends early", events(start)],
  ]) {
    for (const way of ["stream", "fetch"]) {
      const outcome = await ways[way](client, (await route(t, [answer], interfere)).url, generate);
      assertHas(outcome, { state: "failed", next: "regenerate", attempts: 1 }, `${way}: ${name}`);
    }
  }
});

test("cut at any byte before its end it is not whole, even where the browser hides its header", async (t) => {
  const text = await (await fetch((await route(t, [endingIn("stop")])).url)).text();
  const end = text.indexOf("\n", text.indexOf('{"type":"finish",'));
  assert.ok(end > 200, text);
  for (let at = 0; at <= text.length; at++) {
    const init = { ...generate, maxAttempts: 1, fetch: async () => new Response(text.slice(0, at), { headers: SSE }) };
    const { state } = await ways.fetch(client, "http://127.0.0.1/api/chat", init);
    assert.equal(state, at < end ? "failed" : "succeeded", text.slice(0, at));
  }
});

/** The messages that `useChat` would show. */
async function converse({ url }) {
  const transport = new DefaultChatTransport({ api: url, fetch: client.with({ effect: "generate" }).fetch });
  const chunks = await transport.sendMessages({ trigger: "submit-message", chatId: "c", messages: [] });
  const messages = await Array.fromAsync(readUIMessageStream({ stream: chunks, terminateOnError: true }));
  return messages.at(-1).parts.map((part) => part.text ?? part.type);
}

test("under its transport, an error that names no cause is not retried, and a cut throws", async (t) => {
  const flaky = await route(t, [reply(503), endingIn("stop")]);
  await rejection(converse(flaky));
  assert.equal(flaky.calls.length, 1);
  assert.deepEqual([await converse(flaky), flaky.calls.length], [["step-start", "Pay 1000"], 2]);
  const error = await rejection(converse(await route(t, [events(start, hang)], (_, response) => response.end())));
  assertHas(outcomeOf(error), { state: "failed", reason: "incomplete", attempts: 1 });
});
