// llama.cpp's own server, on a model that is made here.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { ways } from "../streams/reading.mjs";
import { assertHas, rejection, until } from "../support/expect.mjs";
import { closedPort } from "../support/server.mjs";
import { outside, run } from "./support.mjs";
import { tinyModel } from "./tiny-model.mjs";

const question = { model: "m", messages: [{ role: "user", content: "a" }] };
const ask = (body) => ({ method: "POST", effect: "generate", body: JSON.stringify(body) });
const limited = { state: "succeeded", reason: "incomplete" };

/** Each route's request for so many tokens, and its word for that limit. Its Responses route names none. */
const routes = {
  "/v1/chat/completions": { body: (max_tokens) => ({ ...question, max_tokens }), word: "length" },
  "/v1/completions": { body: (max_tokens) => ({ prompt: "a", max_tokens }), word: "length" },
  "/v1/messages": { body: (max_tokens) => ({ ...question, max_tokens }), word: "max_tokens" },
  "/v1/responses": { body: (max_output_tokens) => ({ input: "a", max_output_tokens }) },
  "/completion": { body: (n_predict) => ({ prompt: "a", n_predict }), word: "limit" },
};
const LONG = 30_000;

/** A server that can be killed, and started again on the same port. */
async function llama(t) {
  const [folder, url] = [outside(t), await closedPort()];
  const [model, pipe, link] = ["model.gguf", "pipe", "link.gguf"].map((name) => join(folder, name));
  writeFileSync(model, tinyModel());
  await run("mkfifo", [pipe]);
  let child, exited;
  const kill = () => (child?.kill("SIGKILL"), exited);
  t.after(kill);
  const pointAt = (path) => (rmSync(link, { force: true }), symlinkSync(path, link));
  const answers = (status) => until(async () => (await fetch(`${url}/health`).catch(() => {}))?.status === status);
  function launch(path) {
    pointAt(path);
    const flags = `--offline --host 127.0.0.1 --port ${new URL(url).port} -t 1 -np 1 --chat-template chatml`;
    child = spawn("llama-server", ["-m", link, ...flags.split(" ")], { stdio: "ignore" });
    exited = once(child, "exit");
  }
  return {
    url,
    kill,
    start: () => (launch(model), answers(200)),
    // The model loads in milliseconds. So the server's first look at it, for its size, is held at a pipe.
    startSlowly: () => (launch(pipe), answers(503)),
    finishLoading: () => (pointAt(model), writeFile(pipe, "")),
  };
}

test("each route's answer, plain or streamed, is whole and names its limit", async (t) => {
  const server = await llama(t);
  await server.start();
  const client = new ResilientFetch();
  for (const [path, { body, word }] of Object.entries(routes)) {
    for (const [way, stream] of [
      ["send", false],
      ["fetch", false],
      ["send", true],
      ["fetch", true],
      ["stream", true],
    ]) {
      const outcome = await ways[way](client, server.url + path, ask({ ...body(20), stream }));
      const expected = { state: "succeeded", reason: word && "incomplete", providerCode: word, attempts: 1 };
      assertHas(outcome, expected, `${way} ${path} ${stream}`);
      assert.ok(way === "stream" ? outcome.seen.length > 20 && !outcome.threw : outcome.text.includes(" a"));
    }
  }
  const stopped = await client.send(`${server.url}/v1/chat/completions`, ask({ ...question, stop: [" a a"] }));
  assertHas(stopped, { state: "succeeded", reason: undefined });

  const anthropic = new Anthropic({ baseURL: server.url, apiKey: "k", ...client.sdkOptions });
  const message = await anthropic.messages.stream({ ...question, max_tokens: 3 }).finalMessage();
  assert.deepEqual([message.content[0].text, message.stop_reason], [" a a a", "max_tokens"]);
});

test("a prompt that is too long is refused once", async (t) => {
  const server = await llama(t);
  await server.start();
  const outcome = await new ResilientFetch().send(`${server.url}/completion`, ask({ prompt: "b".repeat(40_000) }));
  assertHas(outcome, {
    state: "failed",
    reason: "invalid_request",
    providerCode: "exceed_context_size_error",
    attempts: 1,
  });
});

test("a kill in mid-answer fails each route's stream, and the SDK's loop", async (t) => {
  const [server, client] = [await llama(t), new ResilientFetch()];
  const cut = { state: "failed", reason: "incomplete", next: "regenerate", attempts: 1, possiblyBilled: 1 };
  async function killAmid(stream) {
    let count = 0;
    for await (const _ of stream) if (++count === 10) await server.kill();
  }
  for (const [path, { body }] of Object.entries(routes)) {
    await server.start();
    const error = await rejection(killAmid(client.stream(server.url + path, ask({ ...body(LONG), stream: true }))));
    assertHas(error.outcome, cut, path);
  }
  await server.start();
  const openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "k", ...client.sdkOptions });
  const stream = await openai.chat.completions.create({ ...question, max_tokens: LONG, stream: true });
  assertHas(outcomeOf(await rejection(killAmid(stream))), cut);
});

test("a call waits through a restart and the loading of the model, and spends no regeneration", async (t) => {
  const server = await llama(t);
  await server.start();
  await server.kill();
  const results = [];
  const asked = ways.stream(new ResilientFetch(), `${server.url}/v1/chat/completions`, {
    ...ask({ ...question, max_tokens: 3, stream: true }),
    maxAttempts: 12,
    maxRegenerations: 0,
    onAttempt: (record) => results.push(record),
  });
  await until(() => results.length > 0);
  await server.startSlowly();
  await until(() => results.at(-1).httpStatus === 503);
  await server.finishLoading();

  const outcome = await asked;
  assertHas(outcome, { ...limited, possiblyBilled: 0, threw: false });
  assertHas(results[0], { result: "unsent", reason: "network" });
  assertHas(results.at(-2), {
    result: "refused",
    reason: "overloaded",
    providerCode: "unavailable_error",
    retryAfterMs: 5000,
  });
  const texts = outcome.seen.slice(0, -1).map(({ data }) => JSON.parse(data).choices[0].delta.content ?? "");
  assert.equal(texts.join(""), " a a a");
});
