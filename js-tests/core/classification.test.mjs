import assert from "node:assert/strict";
import { test } from "node:test";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { ok, partly, quick, reply, serve } from "../support/server.mjs";

const openai = (code, message = "") => ({ error: { message, type: "error", param: null, code } });
const anthropic = (type, more) => ({ type: "error", error: { type, ...more }, request_id: "req_body" });
const gemini = (...details) => ({
  error: {
    code: 429,
    status: "RESOURCE_EXHAUSTED",
    message: "You exceeded your current quota",
    details: [...details, { retryDelay: "0.02s" }],
  },
});
const soon = { "retry-after": "0.01" };
const spent = { reason: "quota_exhausted", next: "check_billing" };

// The answer; what a GET makes of it; whether it is tried again.
const rows = {
  "OpenAI quota by type": [reply(429, { error: { type: "insufficient_quota" } }), spent, false],
  ...Object.fromEntries(
    ["insufficient_quota", "credit_balance_exhausted", "organization_usage_limit_exceeded"]
      .concat(["organization", "project", "api_key"].map((owner) => `${owner}_spend_limit_exceeded`))
      .map((code) => [
        `OpenAI ${code}`,
        [
          reply(429, openai(code), { "x-request-id": "req_1" }),
          { ...spent, providerCode: code, requestId: "req_1" },
          false,
        ],
      ]),
  ),
  "Anthropic contract spend limit": [
    reply(429, anthropic("rate_limit_error", { details: { error_code: "contract_spend_limit_reached" } })),
    { ...spent, providerCode: "contract_spend_limit_reached" },
    false,
  ],
  "Gemini interactions' daily quota": [reply(429, { error: { code: "quota_exceeded" } }), spent, false],
  "the same code with a wait": [
    reply(429, { error: { code: "quota_exceeded" } }, soon),
    { reason: "rate_limited" },
    true,
  ],
  "OpenAI request over the limit": [
    reply(429, openai("rate_limit_exceeded", "Request too large for m: Limit 30000, Requested 31538.")),
    { reason: "too_large" },
    false,
  ],
  "OpenAI rate limit": [
    reply(429, openai("rate_limit_exceeded", "Rate limit reached: Limit 30000, Used 29000, Requested 2000.")),
    { reason: "rate_limited" },
    true,
  ],
  "OpenAI slow_down": [reply(429, openai("slow_down")), { reason: "rate_limited", providerCode: "slow_down" }, true],
  "quota in prose only": [
    reply(429, { error: "INSUFFICIENT QUOTA" }),
    { reason: "rate_limited", providerCode: undefined },
    true,
  ],
  "Anthropic billing": [
    reply(402, anthropic("billing_error"), { "request-id": "req_2" }),
    { ...spent, requestId: "req_2" },
    false,
  ],
  "Anthropic low balance": [
    reply(400, anthropic("invalid_request_error", { message: "Your credit balance is too low" })),
    { ...spent, requestId: "req_body" },
    false,
  ],
  "Anthropic own limit": [
    reply(400, anthropic("invalid_request_error", { message: "You have reached your specified API usage limits" })),
    spent,
    false,
  ],
  "Anthropic spend limit": [
    reply(429, anthropic("rate_limit_error", { details: { error_code: "enforced_spend_limit_reached" } })),
    spent,
    false,
  ],
  "Anthropic overload": [
    reply(529, anthropic("overloaded_error")),
    { reason: "overloaded", providerCode: "overloaded_error" },
    true,
  ],
  "Gemini daily quota": [
    reply(429, [gemini({ violations: [{ quotaId: "RequestsPerDayPerProject" }] })]),
    { ...spent, providerCode: "RESOURCE_EXHAUSTED", retryAt: undefined },
    false,
  ],
  "Gemini daily limit": [reply(429, gemini({ metadata: { quota_limit: "DailyTokens" } })), spent, false],
  "Gemini minute quota": [
    reply(429, gemini({ violations: [{ quotaId: "RequestsPerMinute" }] })),
    { reason: "rate_limited" },
    true,
  ],
  "DeepSeek balance": [reply(402), spent, false],
  "OpenRouter in-flight budget": [
    reply(402, { error: { code: 402 } }, { ...soon, "x-generation-id": "gen-1" }),
    { reason: "rate_limited", providerCode: "402", requestId: "gen-1" },
    true,
  ],
  "Groq too large": [reply(413), { reason: "too_large" }, false],
  "Groq capacity": [reply(498), { reason: "overloaded" }, true],
  "Stripe says no": [reply(500, "", { "stripe-should-retry": "false" }), { reason: "server_error" }, false],
  "Stripe says yes": [reply(409, "", { "stripe-should-retry": "true" }), { reason: "conflict" }, true],
  "Stripe key in use": [
    reply(409, { error: { type: "idempotency_error", code: "idempotency_key_in_use" } }),
    { reason: "conflict" },
    true,
  ],
  "GitHub forbidden": [
    reply(403, { message: "No access" }, { "x-ratelimit-remaining": "9" }),
    { reason: "forbidden" },
    false,
  ],
  "GitHub limit with a wait": [reply(403, "", soon), { reason: "rate_limited" }, true],
  "Cloudflare TLS": [reply(525), { reason: "server_error" }, false],
  "Cloudflare not retryable": [
    reply(502, { title: "Bad gateway", retryable: false }),
    { reason: "server_error" },
    false,
  ],
  "Cloudflare silent origin": [
    reply(524, "<html>", { "cf-ray": "8f-SIN" }),
    { reason: "timeout", requestId: "8f-SIN" },
    true,
  ],
  "Workers AI daily": [reply(429, { errors: [{ code: 3036 }] }), { ...spent, providerCode: "3036" }, false],
  "Workers AI capacity": [reply(429, { errors: [{ code: 3040 }] }), { reason: "overloaded" }, true],
  "Workers AI timeout": [reply(408, { errors: [{ code: 3007 }] }), { reason: "timeout", providerCode: "3007" }, true],
  "Envoy overload": [reply(500, "", { "x-envoy-overloaded": "true" }), { reason: "overloaded" }, true],
  "Envoy limit": [reply(403, "", { "x-envoy-ratelimited": "true" }), { reason: "rate_limited" }, true],
  "Groq request over the limit, with a wait": [
    reply(413, openai("rate_limit_exceeded", "Request too large for model `m`: Limit 6000, Requested 9000"), soon),
    { reason: "too_large" },
    false,
  ],
  "Gemini bad key": [
    reply(400, { error: { code: 400, status: "INVALID_ARGUMENT", details: [{ reason: "API_KEY_INVALID" }] } }),
    { reason: "auth" },
    false,
  ],
  ...Object.fromEntries(
    [
      [429, { error: { type: "budget_exceeded", code: "429" } }],
      [400, { error: { type: "budget_exceeded", code: "400" } }],
      [429, { error: { code: 429, message: "Rate limit exceeded: free-models-per-day" } }],
      [429, { error: { code: 429, metadata: { limit_source: "openrouter_free_tier_daily" } } }],
      ...["1113", 1113, "1304", "1308", "1311", "1313", "1321"].map((code) => [429, { error: { code } }]),
      [429, { error: { type: "exceeded_current_quota_error" } }],
      [400, { code: "Arrearage" }],
      [403, openai("AllocationQuota.FreeTierOnly")],
    ].map(([status, body]) => [`spent: ${status} ${JSON.stringify(body)}`, [reply(status, body), spent, false]]),
  ),
  "Z.AI passing limit": [reply(429, openai("1302")), { reason: "rate_limited", providerCode: "1302" }, true],
  "Moonshot overload": [reply(429, { error: { type: "engine_overloaded_error" } }), { reason: "overloaded" }, true],
  "DashScope token limit": [
    reply(429, openai("insufficient_quota", "See /error-code#token-limit")),
    { reason: "rate_limited" },
    true,
  ],
  "Stripe rate limit as a 400": [reply(400, openai("rate_limit")), { reason: "rate_limited" }, true],
  "Stripe lock": [reply(429, openai("lock_timeout")), { providerCode: "lock_timeout" }, true],
  ...Object.fromEntries(
    [
      [400, "ValidationException", "invalid_request", false],
      [400, "ServiceQuotaExceededException", "quota_exhausted", false],
      [403, "AccessDeniedException", "forbidden", false],
      [408, "ModelTimeoutException", "timeout", true],
      [424, "ModelErrorException", "server_error", false],
      [429, "ThrottlingException", "rate_limited", true],
      [429, "ModelNotReadyException", "overloaded", true],
    ].map(([status, name, reason, retried]) => [
      `Bedrock ${name}`,
      [
        reply(
          status,
          { message: "No" },
          { "x-amzn-errortype": `aws.a#${name}:http://a.test/`, "x-amzn-requestid": "r" },
        ),
        { reason, providerCode: name, requestId: "r" },
        retried,
      ],
    ]),
  ),
  "nginx limit_req": [reply(503, "<html>"), { reason: "overloaded" }, true],
  501: [reply(501), { reason: "server_error" }, false],
  "a BOM and blank lines before the JSON": [
    reply(429, `\ufeff\r\n\r\n${JSON.stringify(openai("insufficient_quota"), null, 2)}`),
    spent,
    false,
  ],
  401: [reply(401), { reason: "auth", next: "sign_in" }, false],
  404: [reply(404), { reason: "not_found" }, false],
  409: [reply(409), { reason: "conflict" }, false],
  "413 with a wait": [reply(413, "", soon), { httpStatus: 413 }, true],
  422: [reply(422), { reason: "invalid_request", next: "fix_request" }, false],
  425: [reply(425), { httpStatus: 425 }, true],
  999: [reply(999, "odd"), { reason: "server_error", httpStatus: 999 }, true],
};

for (const [name, [answer, expected, retried]] of Object.entries(rows)) {
  test(`classifies: ${name}`, async (t) => {
    const server = await serve(t, answer);
    const response = await new ResilientFetch(quick).fetch(server.url, { maxAttempts: 2 });
    assertHas(outcomeOf(response), { state: "failed", httpStatus: response.status, ...expected });
    assert.equal(server.calls.length, retried ? 2 : 1);
  });
}

test("an error's body is still readable, however large", async (t) => {
  for (const padding of ["", "x".repeat(3_000_000)]) {
    const body = { error: { code: "bad" }, padding };
    assert.deepEqual(await (await new ResilientFetch().fetch((await serve(t, reply(400, body))).url)).json(), body);
  }
});

test("no error body can hang a call or break the next", async (t) => {
  const client = new ResilientFetch({ ...quick, deadlineMs: 20_000 });
  const endless = (_, response) => {
    response.writeHead(429);
    const pour = () => (response.write(Buffer.alloc(16_384, "[")) ? setImmediate(pour) : response.once("drain", pour));
    pour();
  };
  const wide = { error: { details: Array.from({ length: 20_000 }, () => []) } };
  for (const answer of [
    endless,
    partly(429, "{"),
    reply(429, "[".repeat(30_000) + "]".repeat(30_000)),
    reply(429, Buffer.from([0xff, 0xfe, 0])),
    reply(429, wide),
    reply(429, "null"),
    reply(429, { error: { code: "<b>é</b> a" } }),
  ]) {
    const outcome = await client.send((await serve(t, answer, ok)).url);
    assertHas(outcome, { state: "succeeded", attempts: 2 });
    assertHas(outcome.history[0], { reason: "rate_limited", providerCode: undefined });
  }
});

test("an error inside a 200 is classified for a generate", async (t) => {
  const init = { ...quick, method: "POST", effect: "generate" };
  const client = new ResilientFetch();
  const limited = await serve(t, reply(200, { error: { code: 429, message: "busy" } }), ok);
  assertHas(outcomeOf(await client.fetch(limited.url, init)), { state: "succeeded", attempts: 2, possiblyBilled: 0 });
  const broke = await serve(t, reply(200, { error: { code: 402 } }));
  assertHas(await client.send(broke.url, init), { state: "failed", attempts: 1, ...spent });
  assertHas(await client.send(broke.url), { state: "succeeded" });
});

test("an overloaded Durable Object is not asked again, and a write to it stays in doubt", async () => {
  for (const [method, state] of Object.entries({ GET: "failed", POST: "unknown" })) {
    let calls = 0;
    async function fetch() {
      calls++;
      throw Object.assign(new Error("Durable Object is overloaded."), { overloaded: true, retryable: true });
    }
    assertHas(await new ResilientFetch({ fetch }).send("https://api.test/", { method }), {
      state,
      reason: "overloaded",
    });
    assert.equal(calls, 1);
  }
});
