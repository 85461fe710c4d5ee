// Each source's own way to resume, against mocks written from its documentation.

import assert from "node:assert/strict";
import { test } from "node:test";
import OpenAI from "openai";
import { ResilientFetch } from "resilient-fetch";
import { assertHas, rejection } from "../support/expect.mjs";
import { events, hang, quick, reply, reset, serve } from "../support/server.mjs";
import { chat, chunk, data, typed } from "./dialects.mjs";

const client = (options) => new ResilientFetch({ ...quick, ...options });
const generate = { method: "POST", body: "{}", effect: "generate", resumable: true };
const numbered = (items, from = 0) => items.map((item, index) => `id: ${index + 1}\n${item}`).slice(from);
const words = numbered(["a", "b", "c", "d"].map((word) => `data: ${word}\n\n`));

async function read(stream) {
  const seen = [];
  try {
    for await (const event of stream) seen.push(event.data);
  } catch {
    seen.push("threw");
  }
  return [seen.join(" "), await stream.outcome];
}

test("a GET stream goes on from Last-Event-ID after a cut and after a stall", async (t) => {
  const server = await serve(t, events(`${words[0]}id: 2\ndata: ha`, reset), events(words[1], hang), events(words[2]));
  const phases = [];
  const onStatus = ({ phase, message }) => phases.push(phase === "reconnecting" ? message : phase);
  const init = { resumable: true, idleTimeoutMs: 500, headers: { "x-api-key": "k" }, onStatus };
  const [seen, outcome] = await read(client().stream(server.url, init));
  assert.equal(seen, "a b c");
  assertHas(outcome, { state: "succeeded", attempts: 1 });
  const asked = server.calls.map(({ headers }) => `${headers["last-event-id"]} ${headers["x-api-key"]}`);
  assert.deepEqual(asked, ["undefined k", "1 k", "2 k"]);
  assert.deepEqual(phases.slice(1, 4), ["streaming", "The connection was lost. Reconnecting.", "streaming"]);
});

test("a server that names a wait is asked again after it, until it says 204", async (t) => {
  const server = await serve(t, events(`retry: 300\n\n${words[0]}`), events(words[1]), reply(204));
  const [seen, { state }] = await read(client().stream(server.url, { resumable: true }));
  assert.deepEqual([seen, state], ["a b", "succeeded"]);
  assert.ok(server.calls[1].at - server.calls[0].at >= 300);
});

test("repeats are dropped only if they are identical", async (t) => {
  const [start, hello] = [words.slice(0, 2).join(""), "data: hello\n\n"];
  for (const [first, second, expected] of [
    [start, words.join(""), "a b c d"],
    [start, words.slice(1).join(""), "a b c d"],
    [hello + start, hello + words.slice(2).join(""), "hello a b c d"],
    [`${start}data: x\n\n`, `data: x\n\n${words[2]}`, "a b x c"],
    [`${start}data: x\n\n`, words[2], "a b x threw"],
    [start, `id: 1\ndata: other\n\n${words[1]}`, "a b threw"],
    [start, words[0] + words[2], "a b threw"],
    [`${start}id:\n\n`, words[2], "a b threw"],
  ]) {
    const server = await serve(t, events(first, reset), events(second));
    const [seen, { reason }] = await read(client().stream(server.url, { resumable: true }));
    assert.deepEqual([seen, reason], [expected, expected.endsWith("threw") ? "incomplete" : undefined]);
  }
});

test("after the first event a reconnect never starts a run, and fruitless ones are bounded", async (t) => {
  const another = chunk({ content: "x" }).replace('"c"', '"d"');
  for (const [answer, requests] of [
    [reply(404), 2],
    [reply(405), 2],
    [reply(200, { ok: true }), 2],
    [events(`id: 9\n${another}`), 2],
    [reply(503), 5],
    [reset, 5],
    [events(": ping\n\n", reset), 5],
  ]) {
    const server = await serve(t, events(numbered(chat).slice(0, 2).join(""), reset), answer);
    const [, outcome] = await read(client().stream(server.url, { ...generate, jobId: "turn" }));
    assertHas(outcome, { state: "failed", reason: "incomplete", next: "regenerate", attempts: 1 });
    const seen = server.calls.map(({ method, headers }) => `${method} ${headers["idempotency-key"]}`);
    assert.deepEqual(seen, ["POST turn", ...Array(requests - 1).fill("GET turn")]);
  }
});

test("an abort or the deadline ends a job that is reconnecting", async (t) => {
  for (const [init, state] of [
    [() => ({ deadlineMs: 700 }), "failed"],
    [() => ({ signal: AbortSignal.timeout(700) }), "cancelled"],
  ]) {
    const [server, own] = [await serve(t, events(words[0], reset), hang), client()];
    const [, outcome] = await read(own.stream(server.url, { resumable: true, ...init() }));
    assertHas(outcome, { state, attempts: 1 });
    await server.calls[1].closed;
    assert.equal(own.stats().inFlight, 0);
  }
});

test("the OpenAI SDK sees a background response as one stream", async (t) => {
  const response = { id: "resp_1", object: "response", background: true, output: [] };
  const sent = [
    { type: "response.created", response: { ...response, status: "queued" } },
    ...["Pay ", "10", "00"].map((delta) => ({ type: "response.output_text.delta", delta })),
    { type: "response.completed", response: { ...response, status: "completed" } },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
  const text = sent.map(typed);
  const server = await serve(
    t,
    events(text[0], reset),
    events(text[1] + text[2].slice(0, 40), reset),
    events(text.slice(2).join("")),
  );
  const sdk = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "k", ...client({ resumable: true }).sdkOptions });
  const stream = await sdk.responses.create({ model: "m", input: "?", background: true, stream: true });
  assert.deepEqual(await Array.fromAsync(stream), sent);
  assert.deepEqual(
    server.calls.map(({ method, url, headers }) => `${method} ${url} ${headers.authorization}`),
    [
      "POST /v1/responses Bearer k",
      "GET /v1/responses/resp_1?stream=true&starting_after=0 Bearer k",
      "GET /v1/responses/resp_1?stream=true&starting_after=1 Bearer k",
    ],
  );

  for (const late of [reply(400, { error: { message: "Too old to stream" } }), events(text.slice(3).join(""))]) {
    const { url } = await serve(t, events(text[0] + text[1], reset), late);
    const error = await rejection((await client().fetch(`${url}/v1/responses`, generate)).text());
    assertHas(error.outcome, { state: "failed", reason: "incomplete", attempts: 1 });
  }
});

test("a Gemini interaction goes on from its last event_id", async (t) => {
  const text = [
    { event_type: "interaction.created", interaction: { id: "v1_a/b", status: "in_progress" }, event_id: "e=1" },
    { event_type: "step.delta", delta: { type: "text", text: "Pay " }, event_id: "e=2" },
    { event_type: "step.delta", delta: { type: "text", text: "1000" } },
    { event_type: "interaction.completed", interaction: { id: "v1_a/b", status: "completed" }, event_id: "e=3" },
  ].map(data);
  const server = await serve(t, events(text.slice(0, 3).join(""), reset), events(text.slice(2).join("")));
  const response = await client().fetch(`${server.url}/v1beta/interactions?key=k`, generate);
  assert.equal(await response.text(), text.join(""));
  assert.equal(server.calls[1].url, "/v1beta/interactions/v1_a%2Fb?stream=true&last_event_id=e%3D2&key=k");
});

test("attach and stop name a run by the key that started it, while that call still runs", async (t) => {
  const [opening, first] = [": resumable r\n\n", `id: r.1\n${chat[0]}`];
  let producer;
  const server = await serve(t, (call, response) => {
    if (call.method === "POST") return events(opening + first, hang)(call, (producer = response));
    if (call.method === "GET") return events(`${opening}${first}: end failed too_large\n\n`)(call, response);
    producer.end(": end cancelled\n\n");
    reply(204)(call, response);
  });
  const [own, run] = [client({ scope: "ann" }), { jobId: "turn" }];
  const started = own.stream(server.url, { ...generate, ...run });
  await started[Symbol.asyncIterator]().next();
  assertHas((await read(own.attach(server.url, run)))[1], { state: "failed", reason: "too_large", jobId: "turn" });
  assertHas(await own.stop(server.url, run), { state: "succeeded" });
  assertHas((await read(started))[1], { state: "cancelled" });
  assert.equal(own.job("turn").getSnapshot().state, "cancelled");
  assert.equal(new Set(server.calls.map(({ headers }) => headers["idempotency-key"])).size, 1);
  assert.throws(() => own.attach(server.url, {}), /jobId/);
});
