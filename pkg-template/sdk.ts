// Gives a job's end to an SDK in the form that src/policy/sdk.rs chose.

import type { Call } from "./driver/call.js";
import type { Caller } from "./driver/caller.js";
import { headerMap } from "./driver/headers.js";
import { withCore } from "./driver/instance.js";
import { link } from "./driver/response.js";
import { describeAsJson, ResilientFetchError } from "./outcome.js";

export async function handOver({ reports: caller, given }: Call, sdkRetries: boolean): Promise<Response> {
  const outcome = caller.outcome();
  const { state, reason, fallback: isFallback = false, requestId } = outcome;
  const status = caller.response?.status;
  const handover = withCore((core) =>
    core.handover({ requestHeaders: given.headers, state, reason, isFallback, status, sdkRetries }),
  );
  if (handover.kind === "thrown") throw await asCallError(caller);
  const response =
    handover.kind === "synthetic"
      ? new Response(describeAsJson(outcome), {
          status: handover.status,
          headers: { "content-type": "application/json", ...(requestId && { "x-request-id": requestId }) },
        })
      : caller.response;
  if (!response) throw caller.failure();
  if (handover.kind !== "plain") {
    const headers = new Headers(response.headers);
    headers.set("x-should-retry", "false");
    headers.set("stripe-should-retry", "false");
    Object.defineProperty(response, "headers", { value: headers });
  }
  // An SDK's errors keep the headers object, which is how `outcomeOf` finds the job.
  link(response.headers, caller.outcome);
  return link(response, caller.outcome);
}

/** The Vercel SDK knows its `APICallError` by these marks, and does not retry one that says not to. */
async function asCallError(caller: Caller): Promise<ResilientFetchError> {
  const response = caller.response!;
  const responseBody = await response
    .clone()
    .text()
    .catch(() => undefined);
  const error = Object.assign(new ResilientFetchError(caller.outcome()), {
    [Symbol.for("vercel.ai.error")]: true,
    [Symbol.for("vercel.ai.error.AI_APICallError")]: true,
    statusCode: response.status,
    isRetryable: false,
  });
  return Object.defineProperties(error, {
    responseBody: { value: responseBody },
    responseHeaders: { value: headerMap(response.headers) },
  });
}
