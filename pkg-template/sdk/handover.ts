// Gives a job's end to an SDK in the form that src/policy/http/sdk chose.

import type { Call } from "../driver/call.js";
import { attempt } from "../driver/callbacks.js";
import type { Caller } from "../driver/caller.js";
import { headerMap } from "../driver/headers.js";
import { withCore } from "../driver/instance.js";
import { link, withBody } from "../driver/response.js";
import type { Disguise } from "../generated/client.js";
import { describeAsJson, OUTCOME, ResilientFetchError } from "../outcome.js";
import type { Outcome } from "../types/status.js";
import type { ReplayCache } from "./replay-cache.js";
import { begun } from "./stream.js";

/** The marks by which the Vercel SDK knows its own errors. It does not retry one that says not to. */
const MARKS: Record<Disguise, string[]> = {
  none: [],
  api_call_error: ["vercel.ai.error", "vercel.ai.error.AI_APICallError"],
  gateway_error: ["vercel.ai.gateway.error"],
  gateway_rate_limit_error: ["vercel.ai.gateway.error", "vercel.ai.gateway.error.GatewayRateLimitError"],
};

export async function handOver(call: Call, sdkRetries: boolean, replays: ReplayCache): Promise<Response> {
  const { reports: caller, given } = call;
  const outcome = caller.outcome();
  const { state, reason, fallback: isFallback = false } = outcome;
  const ending = { state, reason, isFallback, status: caller.response?.status, sdkRetries };
  const handover = withCore((core) => core.handover({ requestHeaders: given.headers, url: given.url, ...ending }));
  if (handover.kind === "thrown") throw await disguised(caller, handover.disguise);
  const marks = handover.kind === "marked" ? handover : undefined;
  let response = marks?.status ? madeUp(outcome, marks.status) : caller.response;
  if (!response) throw caller.failure();
  if (handover.kind === "streamed" && response.body) {
    response = withBody(response, await begun(response.body, handover.errorAfterMs));
    // The SDK would retry an error event that comes before any content, and is not told that this job has had its attempts.
    const now = caller.outcome();
    if (now.state === "failed" && now.stoppedBy !== "unsafe_to_repeat") return handOver(call, sdkRetries, replays);
  }
  if (marks) {
    const headers = new Headers(response.headers);
    headers.set("x-should-retry", "false");
    headers.set("stripe-should-retry", "false");
    Object.defineProperty(response, "headers", { value: headers });
  }
  if (marks?.quirk?.kind === "asks_again") return replays.keep(given, response, marks.quirk.withinMs);
  if (marks?.quirk?.kind === "copies_headers" || handover.kind === "streamed") {
    const entries = [...response.headers, [OUTCOME, caller.outcome]];
    Object.defineProperty(response.headers, Symbol.iterator, { value: () => entries.values() });
  }
  // An SDK's errors keep the headers object, which is how `outcomeOf` finds the job.
  link(response.headers, caller.outcome);
  return link(response, caller.outcome);
}

/** supabase-js shows the body itself as its error, so that has a `message` too. */
function madeUp(outcome: Outcome, status: number): Response {
  const { message, requestId } = outcome;
  const headers = { "content-type": "application/json", ...(requestId && { "x-request-id": requestId }) };
  return new Response(describeAsJson(outcome, { message }), { status, headers });
}

async function disguised(caller: Caller, disguise: Disguise): Promise<unknown> {
  const { response } = caller;
  // The body of a stream that failed has been taken.
  const responseBody = await attempt(() => response?.clone().text());
  const error = Object.assign(
    response ? new ResilientFetchError(caller.outcome()) : (caller.failure() as object),
    Object.fromEntries(MARKS[disguise].map((mark) => [Symbol.for(mark), true])),
    { statusCode: response?.status, isRetryable: false },
  );
  return Object.defineProperties(error, {
    responseBody: { value: responseBody },
    responseHeaders: { value: response && headerMap(response.headers) },
  });
}
