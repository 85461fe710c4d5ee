// The recipes of docs/sdks.md, as they are written there.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { createGateway, GatewayError, GatewayRateLimitError } from "@ai-sdk/gateway";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { generateText } from "ai";
import axios from "axios";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { Stripe } from "stripe";
import { importRecipe } from "../docs/blocks.mjs";
import { assertHas, rejection } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve } from "../support/server.mjs";

let server;

/** Whatever host an SDK names, its request goes to the present test's server. */
function toLoopback(input, init) {
  const { pathname, search } = new URL(input.url ?? input);
  return fetch(server.url + pathname + search, init);
}

const client = new ResilientFetch({ ...quick, cooldown: false, retryBudget: false, fetch: toLoopback });
Object.assign(globalThis, { client, apiKey: "sk_test_1", model: "tiny" });

const recipe = (heading) => importRecipe("docs/sdks.md", heading);
const busy = reply(503, { error: { message: "Busy", code: "busy" }, message: "Busy" });
const limited = reply(429, { error: { message: "Slow down", type: "rate_limit_exceeded" } });

/** What `work` gives against a server that plays `script`, and how many requests that got. */
async function against(t, script, work) {
  server = await serve(t, ...script);
  return [await work(), server.calls.length];
}

async function assertEnds(t, script, work, expected, calls) {
  const [result, count] = await against(t, script, work);
  assertHas({ ...result, calls: count }, { ...expected, calls });
}

test("the gateway has one budget, and a write is sent once", async (t) => {
  const { ask } = await recipe("Vercel AI Gateway");
  const tokens = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const answer = reply(200, {
    content: [{ type: "text", text: "Hi" }],
    finishReason: { unified: "stop" },
    usage: tokens,
  });
  assert.deepEqual(await against(t, [busy, answer], () => ask("Hi")), ["Hi", 2]);
  await assertEnds(t, [busy], () => ask("Hi"), { state: "failed", httpStatus: 503 }, 4);
  await assertEnds(t, [reset], () => ask("Hi"), { state: "failed", reason: "network" }, 2);

  const gateway = createGateway({ apiKey: "1", fetch: client.with({ effect: "write" }).sdkFetch });
  for (const [fault, kind, calls] of [
    [reset, GatewayError, 1],
    [busy, GatewayError, 1],
    [limited, GatewayRateLimitError, 4],
  ]) {
    const [error, count] = await against(t, [fault], () =>
      rejection(generateText({ model: gateway("tiny"), prompt: "Hi" })),
    );
    assert.deepEqual([kind.isInstance(error), count], [true, calls]);
  }
});

test("Google's models and interactions have one budget", async (t) => {
  const { ask, interact } = await recipe("Google GenAI");
  const answer = reply(200, { candidates: [{ content: { parts: [{ text: "Hi" }] }, finishReason: "STOP" }] });
  assert.deepEqual(await against(t, [busy, answer], () => ask("Hi", randomUUID())), ["Hi", 2]);
  await assertEnds(t, [busy, reply(200, { id: "1", status: "completed" })], () => interact("Hi"), { id: "1" }, 2);
  for (const work of [() => ask("Hi", randomUUID()), () => interact("Hi")]) {
    await assertEnds(t, [busy], work, { state: "failed", httpStatus: 503 }, 4);
    await assertEnds(t, [reset], work, { state: "failed", reason: "network" }, 2);
    await assertEnds(t, [reply(400, { error: { code: 400 } })], work, { state: "failed", httpStatus: 400 }, 1);
  }
});

test("Stripe's lost POST goes again under its key, and its errors keep their class and outcome", async (t) => {
  const { charge } = await recipe("Stripe");
  await assertEnds(t, [reset, reply(200, { id: "pi_1" })], () => charge(100), { id: "pi_1" }, 2);
  const [first, second] = server.calls.map(({ headers }) => headers["idempotency-key"]);
  assert.ok(first && first === second);
  await assertEnds(t, [reset], () => charge(100), { state: "unknown", reason: "network" }, 4);
  await assertEnds(t, [busy], () => charge(100), { state: "unknown", httpStatus: 503 }, 4);

  const { customers } = new Stripe("sk_test_1", { httpClient: Stripe.createFetchHttpClient(client.sdkFetch) });
  const declined = reply(402, { error: { type: "card_error", code: "card_declined" } });
  const [error, calls] = await against(t, [declined], () => rejection(customers.create()));
  assert.deepEqual([error.type, outcomeOf(error).providerCode, calls], ["StripeCardError", "card_declined", 1]);
  await assertEnds(t, [ok], () => customers.create().then(outcomeOf), { state: "succeeded" }, 1);
});

test("Supabase's select has one budget, and an insert is a write whatever its table is called", async (t) => {
  const { supabase, save } = await recipe("Supabase");
  const select = () =>
    supabase
      .from("rooms")
      .select()
      .then(({ status, data, error }) => [status, data ?? typeof error.message]);
  assert.deepEqual(await against(t, [busy], select), [[503, "string"], 4]);
  assert.deepEqual(await against(t, [reset], select), [[502, "string"], 4]);
  assert.deepEqual(await against(t, [busy, reply(200, [12])], select), [[200, [12]], 2]);
  assert.equal((await against(t, [busy], () => Promise.all(Array.from({ length: 5 }, select))))[1], 20);
  await assertEnds(t, [reset], () => save({ model: "a", input: "b" }, randomUUID()), { state: "unknown" }, 1);
});

test("an MCP tool call is retried when refused, and not when lost", async (t) => {
  const tools = new McpServer({ name: "rooms", version: "1" });
  let bookings = 0;
  tools.registerTool("book", {}, () => ({ content: [{ type: "text", text: `${++bookings}` }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await tools.connect(transport);
  const faults = [];
  server = await serve(t, (call, response) => {
    if (call.method === "POST" && faults.length) return faults.shift()(call, response);
    void transport.handleRequest(response.req, response, call.body.length ? JSON.parse(call.body) : undefined);
  });
  const outcomes = [];
  const mcp = await (await recipe("MCP")).connect(new URL(server.url), (outcome) => outcomes.push(outcome.state));
  t.after(() => mcp.close());
  faults.push(limited, limited);
  assert.equal((await mcp.callTool({ name: "book" })).content[0].text, "1");
  faults.push(reset);
  assert.equal(outcomeOf(await rejection(mcp.callTool({ name: "book" }))).state, "unknown");
  assert.deepEqual([bookings, outcomes], [1, ["unknown"]]);
});

for (const name of ["axios", "openapi-fetch"]) {
  test(`${name} gives the outcome of a success, an HTTP error and a reset`, async (t) => {
    const { book } = await recipe(name);
    await assertEnds(t, [limited, ok], () => book(12), { state: "succeeded" }, 2);
    assert.equal(`${server.calls[1].body}`, '{"room":12}');
    await assertEnds(t, [limited], () => book(12), { state: "failed", httpStatus: 429 }, 4);
    await assertEnds(t, [reset], () => book(12), { state: "unknown", reason: "network" }, 1);
  });
}

test("axios reports an upload's progress as it leaves, and a reset as a network error", async (t) => {
  const { url } = await serve(t, reset);
  const steps = [];
  const onStatus = ({ phase }) => steps.push(phase);
  const api = axios.create({ adapter: "fetch", env: { fetch: new ResilientFetch({ onStatus }).fetch } });
  const onUploadProgress = ({ progress }) => progress === 1 && steps.push("all");
  const error = await rejection(api.post(url, new Uint8Array(4 << 20), { onUploadProgress }));
  assert.deepEqual([error.code, ...steps.slice(0, 2)], ["ERR_NETWORK", "sending", "all"]);
});

test("an inference route is known by its path and its body, and a key alone licenses nothing", async (t) => {
  for (const [path, body, calls, headers] of [
    ["/api/chat", { model: "tiny", messages: [] }, 2],
    ["/api/chat", { room: 1, messages: [] }, 1],
    ["/v1/responses", { model: "tiny", input: "Hi" }, 2],
    ["/surveys/1/responses", { answer: 1 }, 1],
    ["/model/tiny/converse", { messages: [] }, 2],
    ["/v1/charges", {}, 1, { "idempotency-key": randomUUID() }],
  ]) {
    const init = { method: "POST", body: JSON.stringify(body), headers };
    assert.equal((await against(t, [reset], () => client.sdkFetch(server.url + path, init)))[1], calls, path);
  }
});
