// A route's error on its way to the page, as the `errorText` of the SDK's error event.

import { ERROR_EVENT, outcomeOf, type ResilientFetchError } from "../outcome.js";

/** What `chat.error` is after a turn that failed. */
export interface ChatError extends ResilientFetchError {
  /** What the route's `onError` gave, unless that was `chatError` with a cause. */
  readonly errorText?: string;
}

/** The SDK's own text, which gives nothing away. */
const ANY_ERROR = "An error occurred.";
/** src/policy/http/classify/error_event.rs reads what is under this key. */
const OUTCOME_KEY = "resilientFetch";

/**
 * An `onError` for the AI SDK's stream response. It gives the page the cause of the route's own call through `sdkFetch`,
 * and none of the provider's words.
 */
export function chatError(error: unknown): string {
  const outcome = outcomeOf(error);
  if (!outcome?.reason) {
    const codes = codesOf(error);
    return codes ? JSON.stringify({ [OUTCOME_KEY]: { error: codes } }) : ANY_ERROR;
  }
  const { reason, httpStatus, providerCode, requestId, possiblyBilled, stoppedBy, retriedAbove, retryAt } = outcome;
  // The page's clock may differ from the route's.
  const retryAfterMs = retryAt && Math.max(Math.ceil(retryAt - Date.now()), 0);
  const cause = { reason, httpStatus, providerCode, requestId };
  return JSON.stringify({ [OUTCOME_KEY]: { ...cause, retryAfterMs, possiblyBilled, stoppedBy, retriedAbove } });
}

/** Of an error event in mid-stream, which the SDK does not tie to its response. The page classifies them. */
function codesOf(error: unknown): object | undefined {
  const { name, code, type, statusCode } = Object(error) as Record<string, unknown>;
  if (name !== "AI_StreamProviderError") return undefined;
  const ifCode = (value: unknown): unknown => (/^[\w.:-]{1,100}$/.test(`${value ?? ""}`) ? value : undefined);
  return { code: ifCode(code) ?? (ifCode(type) ? undefined : statusCode), type: ifCode(type) };
}

/** Gives the error of a stream the text of the event that ended it. */
export function withErrorText(error: unknown): unknown {
  const data = (error as { [ERROR_EVENT]?: string } | undefined)?.[ERROR_EVENT];
  const errorText = fieldOf(data, "errorText");
  const isOwnText = typeof errorText === "string" && fieldOf(errorText, OUTCOME_KEY) === undefined;
  return isOwnText ? Object.assign(error as object, { errorText }) : error;
}

function fieldOf(json: string | undefined, key: string): unknown {
  try {
    return JSON.parse(json ?? "null")?.[key];
  } catch {
    return undefined;
  }
}
