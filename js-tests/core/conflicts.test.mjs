import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve } from "../support/server.mjs";

const keyed = { ...quick, method: "POST", effect: "idempotent", maxAttempts: 2 };
const send = async (t, init, ...handlers) => new ResilientFetch().send((await serve(t, ...handlers)).url, init);
const link = { link: '<https://api.test/docs/idempotency>; rel="describedby"; type="text/html"' };
const unique = reply(409, {
  code: "23505",
  details: "Key (idempotency_key)=(a) already exists.",
  message: 'duplicate key value violates unique constraint "orders_idempotency_key_key"',
});

const stillRunning = {
  "the IETF draft": reply(409, { title: "A request is outstanding for this Idempotency-Key" }),
  "a problem's detail": reply(409, { title: "Conflict", detail: "This Idempotency-Key is being processed" }),
  "only a Link": reply(409, "", link),
  "a Link and the status's name": reply(409, { title: "Conflict", status: 409 }, link),
  "asgi-idempotency-header": reply(409, { detail: "Request already pending for idempotency key 'a'" }),
  "the same, tersely": reply(409, { detail: "Request already pending" }),
  "plain text": reply(409, "idempotency key is in use\n"),
  Stripe: reply(409, { error: { type: "idempotency_error", code: "idempotency_key_in_use" } }),
  "Adyen's 409": reply(409, { status: 409, errorCode: "704" }, { "transient-error": "true" }),
  "Adyen's 422": reply(422, { status: 422, errorCode: "704" }, { "transient-error": "true" }),
  PayPal: reply(409, { name: "RESOURCE_CONFLICT", details: [{ issue: "PREVIOUS_REQUEST_IN_PROGRESS" }] }),
  Powertools: reply(500, { errorType: "IdempotencyAlreadyInProgressError" }),
};

for (const [name, answer] of Object.entries(stillRunning)) {
  test(`still running: ${name}`, async (t) => {
    assertHas(await send(t, keyed, answer), { state: "pending", reason: "conflict", attempts: 2 });
    assertHas(await send(t, keyed, answer, ok), { state: "succeeded", attempts: 2 });
  });
}

test("a plain conflict is final", async (t) => {
  for (const answer of [
    reply(409),
    reply(409, { message: "A refund is already pending for this order" }),
    reply(409, "", { link: '<https://api.test/docs/errors>; rel="describedby"' }),
    reply(409, { message: "The seat is taken" }, link),
    reply(409, { code: "23503" }),
    reply(409, { error: "UNIQUE constraint failed: orders.idempotency_key" }),
    unique,
  ]) {
    assertHas(await send(t, keyed, answer), { state: "failed", reason: "conflict", attempts: 1 });
  }
  assertHas(await send(t, { method: "POST", attemptHeaders: false }, stillRunning["only a Link"]), { state: "failed" });
});

test("a key with other content is a key conflict", async (t) => {
  for (const answer of [reply(422, "", link), reply(400, { errors: [{ code: "IDEMPOTENCY_KEY_REUSED" }] })]) {
    assertHas(await send(t, keyed, answer), { state: "failed", reason: "key_conflict", attempts: 1 });
  }
});

test("after a lost write, the row that is in the way may be that write", async (t) => {
  assertHas(await send(t, keyed, reset, unique), { state: "unknown", providerCode: "23505" });
});

test("a declined card is a refusal, and no fault of the pool's key", async (t) => {
  const declined = reply(402, { error: { type: "card_error", code: "card_declined", decline_code: "lost_card" } });
  const server = await serve(t, declined);
  const client = new ResilientFetch({ endpoints: [{ baseUrl: server.url, keys: ["a", "b"] }] });
  for (let count = 1; count <= 3; count++) {
    const outcome = await client.send("/v1/charges", keyed);
    assertHas(outcome, { state: "failed", reason: "rejected", providerCode: "card_declined" });
    assert.deepEqual([outcome.history[0].keySetAside, server.calls.length], [undefined, count]);
  }
});

test("a model that is loading has refused the call, and is given five seconds", async (t) => {
  const loading = reply(503, { error: { code: 503, message: "Loading model", type: "unavailable_error" } });
  const { history } = await send(t, { method: "POST", maxAttempts: 1 }, loading);
  assertHas(history[0], { result: "refused", reason: "overloaded", retryAfterMs: 5000 });
});

test("a RateLimit from a cache, or a malformed one, holds no later call", async (t) => {
  const spent = '"a";r=0;t=50';
  for (const [headers, state] of [
    [{ ratelimit: spent }, "cancelled"],
    [{ ratelimit: spent, age: "120" }, "succeeded"],
    [{ ratelimit: `${spent};` }, "succeeded"],
  ]) {
    const [client, { url }] = [new ResilientFetch({ deadlineMs: 90_000 }), await serve(t, reply(200, "", headers))];
    await client.send(url);
    const leaving = new AbortController();
    const onStatus = ({ phase }) => phase === "waiting" && leaving.abort();
    assertHas(await client.send(url, { signal: leaving.signal, onStatus }), { state });
  }
});
