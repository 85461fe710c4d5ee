// Runs the guides' samples that call a named host, with a scripted `fetch` as the global one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryLedger } from "resilient-fetch/server";
import { faults, scriptedFetch } from "resilient-fetch/testing";
import { importRecipe } from "./blocks.mjs";

function script(t, routes) {
  const fetch = scriptedFetch(routes);
  t.mock.method(globalThis, "fetch", fetch);
  return fetch.calls;
}

const ok = () => Response.json({});
const refuse = (status) => () => Response.json({}, { status });

for (const [name, routes, results, paths] of [
  ["all goes well", {}, "succeeded succeeded", "charges bookings"],
  ["the card is declined", { "/charges": [refuse(402), ok] }, "failed succeeded", "charges charges bookings"],
  ["the room is gone", { "/bookings": [refuse(409), ok] }, "refunded refunded", "charges bookings refunds"],
  [
    "the refund is refused",
    { "/bookings": [refuse(409), ok], "/refunds": [refuse(400), ok] },
    "refund_owed refunded",
    "charges bookings refunds refunds",
  ],
  ["the charge's answer is lost", { "/charges": [faults.lostAnswer, ok] }, "unknown unknown", "charges"],
  ["the booking's answer is lost", { "/bookings": [faults.lostAnswer, ok] }, "unknown unknown", "charges bookings"],
]) {
  test(`an order that is run twice, when ${name}`, async (t) => {
    const { placeOrder } = await importRecipe("docs/payments.md", "Charge, and then book");
    t.mock.method(console, "error", () => {});
    const [calls, ledger] = [script(t, { ...routes, "/*": [ok] }), memoryLedger()];
    const place = () => placeOrder(ledger, "https://hotel.example", "ann", { id: name, room: 12 });
    assert.equal(`${await place()} ${await place()}`, results);
    assert.equal(calls.map(({ url }) => new URL(url).pathname.slice(1)).join(" "), paths);
  });
}

test("a long job is sent once, and polled to its end", async (t) => {
  t.mock.method(console, "log", () => {});
  const calls = script(t, {
    "POST /films": [new Response(null, { status: 202, headers: { location: "/films/1" } })],
    "GET /films/1": [Response.json({ status: "running" }), Response.json({ status: "done" })],
  });
  const { outcome } = await importRecipe("docs/long-jobs.md", "A long job");
  assert.deepEqual([outcome.state, ...calls.map(({ method }) => method)], ["succeeded", "POST", "GET", "GET"]);
});

test("failover: Azure gets its own key and its own name for the model", async (t) => {
  globalThis.env = { OPENAI_KEY: "first", AZURE_KEY: "second" };
  const calls = script(t, { "/v1/embeddings": [faults.quota], "/openai/v1/embeddings": [Response.json({ data: [] })] });
  const { openai } = await importRecipe("docs/limits.md", "Another provider");
  await openai.embeddings.create({ model: "gpt-5", input: "Hi" });
  const { headers, body } = calls[1];
  assert.deepEqual(
    [new Headers(headers).get("api-key"), new Headers(headers).get("authorization"), JSON.parse(body).model],
    ["second", null, "our-deployment"],
  );
});

test("a server in between leaves the retries to its caller", async (t) => {
  const calls = script(t, { "POST /bookings": [faults.overloaded] });
  const { handle } = await importRecipe("docs/layers.md", "A server in between");
  const headers = { "x-job-id": "a", "x-attempt": "1", "x-max-attempts": "4" };
  const answer = await handle(new Request("https://app.example", { method: "POST", headers, body: "room=12" }), "ann");
  assert.deepEqual([answer.status, answer.headers.get("x-job-state"), calls.length], [503, "failed", 1]);
});
