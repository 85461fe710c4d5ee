// The real `useChat` and `streamText`, and `useStream`, in Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createOpenAI } from "@ai-sdk/openai";
import { convertToModelMessages, streamText } from "ai";
import express from "express";
import { ResilientFetch } from "resilient-fetch";
import { chatTransport } from "resilient-fetch/ai";
import { memoryLedger, resumable } from "resilient-fetch/server";
import { watchedPage } from "../frontend/page.mjs";
import { listen } from "../server/setup.mjs";
import { launchChromium } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { rejection, until } from "../support/expect.mjs";
import { hang, reply, serve } from "../support/server.mjs";
import { startModel } from "./chat-model.mjs";

const browser = await launchChromium({ after });

const PAGE = `
  import { useChat } from "@ai-sdk/react";
  import { StrictMode } from "react";
  import { createRoot } from "react-dom/client";
  import { ResilientFetch } from "resilient-fetch";
  import { chatTransport } from "resilient-fetch/ai";
  import { useStream } from "resilient-fetch/react";
  window.phases = new Set();
  const client = (window.client = new ResilientFetch({ onStatus: ({ phase }) => phases.add(phase) }));
  window.transport = chatTransport(client, { api: "/api/chat" });
  function App() {
    const { messages, status } = (window.chat = useChat({ id: "chat-1", transport, resume: true }));
    const answers = messages.filter(({ role }) => role === "assistant");
    window.shown = { status, answers: answers.map(({ parts }) => parts.map(({ text }) => text ?? "").join("")) };
    window.streamer = useStream(client);
    return null;
  }
  createRoot(document.querySelector("main")).render(<StrictMode><App /></StrictMode>);`;
const script = await bundle("", {
  stdin: { contents: PAGE, loader: "tsx", resolveDir: import.meta.dirname },
  jsx: "automatic",
  define: { "process.env.NODE_ENV": '"development"' },
});

async function openChat(t) {
  const model = await startModel(t);
  const openai = createOpenAI({ baseURL: model.url, apiKey: "none" });
  const [signals, requests] = [[], []];
  const app = express()
    .get("/", (_, res) =>
      res.send('<link rel="icon" href="data:,"><main></main><script type="module" src="/app.js"></script>'),
    )
    .get("/app.js", (_, res) => res.type("js").send(script))
    .use((req, _, next) => (requests.push(req), next()))
    .all("/api/chat", express.json(), resumable.express(memoryLedger(), { scope: "ann" }), async (req, res) => {
      signals.push(res.locals.signal);
      const messages = await convertToModelMessages(req.body.messages);
      const result = streamText({ model: openai.chat("m"), messages, abortSignal: res.locals.signal });
      await result.pipeUIMessageStreamToResponse(res);
    });
  const page = await watchedPage(t, browser);
  await page.goto(await listen(t, app));
  async function shows(status, ...answers) {
    const read = () => page.evaluate(() => JSON.stringify(window.shown));
    const expected = JSON.stringify({ status, answers });
    await until(async () => (await read()) === expected).catch(async () => assert.equal(await read(), expected));
  }
  await shows("ready");
  return { page, model, signals, requests, shows };
}

/** A chat whose first answer has begun. */
async function midAnswer(t) {
  const chat = await openChat(t);
  await chat.page.evaluate(() => void window.chat.sendMessage({ text: "hi" }));
  await chat.model.called(1);
  chat.model.say("One ");
  await chat.shows("streaming", "One ");
  return chat;
}

test("useChat goes offline in mid-answer, and comes back", async (t) => {
  const { page, model, requests, shows } = await midAnswer(t);
  await page.context().setOffline(true);
  // Chromium's emulation leaves open connections alone.
  for (const { socket } of requests) socket.destroy();
  model.say("two ");
  await page.waitForFunction(() => window.phases.has("reconnecting"));
  await sleep(1000);
  await shows("streaming", "One ");
  await page.context().setOffline(false);
  await shows("streaming", "One two ");
  model.say("three");
  model.end();
  await shows("ready", "One two three");
  assert.equal(model.calls.length, 1);
});

test("useChat resumes after a reload, and asks for nothing once the turn is over", async (t) => {
  const { page, model, requests, shows } = await midAnswer(t);
  await page.reload();
  model.say("two ");
  await shows("streaming", "One two ");
  model.end();
  await shows("ready", "One two ");
  const asked = requests.length;
  await page.reload();
  await shows("ready");
  await page.evaluate(() => window.chat.resumeStream());
  assert.deepEqual([model.calls.length, requests.length], [1, asked]);
});

test("transport.stop reaches the model's signal within a second", async (t) => {
  const { page, model, signals, requests, shows } = await midAnswer(t);
  const aborted = new Promise((resolve) => signals[0].addEventListener("abort", () => resolve(performance.now())));
  await page.evaluate(() => void window.transport.stop("chat-1"));
  await until(() => requests.at(-1).method === "DELETE");
  const askedAt = performance.now();
  const took = (await aborted) - askedAt;
  t.diagnostic(`the signal was aborted after ${Math.round(took)} ms`);
  assert.ok(took < 1000);
  await model.calls[0].closed;
  await shows("ready", "One ");
  assert.equal(model.calls.length, 1);
});

test("chat.stop only stops listening, and a regenerate is a new run that ends the old one", async (t) => {
  const { page, model, signals, shows } = await midAnswer(t);
  await page.evaluate(() => window.chat.stop());
  await shows("ready", "One ");
  await sleep(600);
  assert.equal(signals[0].aborted, false);
  await page.evaluate(() => void window.chat.regenerate());
  await model.called(2);
  await model.calls[0].closed;
  model.say("Again");
  model.end();
  await shows("ready", "Again");
});

test("a turn that the server no longer has is forgotten, and a refused one is an error", async (t) => {
  const server = await serve(t, hang, reply(404), reply(400));
  const transport = chatTransport(new ResilientFetch(), { api: server.url, body: { tone: "dry" } });
  const [turn, listening] = [{ chatId: "a", messages: [], trigger: "submit-message" }, new AbortController()];
  const left = rejection(transport.sendMessages({ ...turn, abortSignal: listening.signal }));
  await until(() => server.calls.length === 1);
  listening.abort();
  assert.equal((await left).name, "AbortError");
  assert.deepEqual([await transport.reconnectToStream(turn), await transport.stop("a")], [null, undefined]);
  assert.equal((await rejection(transport.sendMessages(turn))).outcome.reason, "invalid_request");
  assert.equal(await transport.reconnectToStream(turn), null);
  assert.deepEqual(
    server.calls.map(({ method }) => method),
    ["POST", "GET", "POST"],
  );
  assert.deepEqual(JSON.parse(server.calls[0].body), { tone: "dry", id: "a", messages: [], trigger: "submit-message" });
});

test("useStream shows a stream's events, and can leave it and attach again", async (t) => {
  const { page, model } = await openChat(t);
  const has = (text, state) =>
    page.waitForFunction(
      ([wanted, wantedState]) => {
        const { events, status } = window.streamer;
        const words = events.map(({ data }) => (data === "[DONE]" ? "" : (JSON.parse(data).delta ?? "")));
        return words.join("") === wanted && status?.state === wantedState;
      },
      [text, state],
    );
  await page.evaluate(() => {
    const body = JSON.stringify({ messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "hi" }] }] });
    const request = { method: "POST", headers: { "content-type": "application/json" }, body };
    void window.streamer.stream("/api/chat", { ...request, jobId: "a", effect: "generate", resumable: true });
  });
  await model.called(1);
  model.say("One ");
  await has("One ", "pending");
  await page.evaluate(() => window.streamer.abort());
  await has("One ", "cancelled");
  model.say("two");
  model.end();
  await page.evaluate(() => void window.streamer.attach("/api/chat", { jobId: "a" }));
  await has("One two", "succeeded");
  await page.evaluate(() => window.streamer.reset());
  await has("", undefined);
});

test("a turn that is sent while the page is offline waits, and one that never left is not billed", async (t) => {
  const { page, model, shows } = await openChat(t);
  await page.context().setOffline(true);
  const { state, possiblyBilled, attempts } = await page.evaluate(async () => ({
    ...(await window.client.send("/api/chat", { method: "POST", effect: "generate", deadlineMs: 1500 })),
  }));
  assert.deepEqual([state, possiblyBilled, attempts], ["failed", 0, 0]);
  await page.evaluate(() => (window.phases.clear(), void window.chat.sendMessage({ text: "hi" })));
  await page.waitForFunction(() => window.phases.has("offline"));
  await sleep(1500);
  await page.context().setOffline(false);
  await model.called(1);
  model.say("One");
  model.end();
  await shows("ready", "One");
});

test("useChat has the whole answer after its device has slept for ten minutes", async (t) => {
  const { page, model, requests, shows } = await midAnswer(t);
  await page.evaluate(() => {
    const { now } = Date;
    Date.now = () => now() + 600_000;
  });
  for (const { socket } of requests) socket.destroy();
  model.say("two");
  model.end();
  await shows("ready", "One two");
});
