// Knows the errors that refuse a request. src/policy/server/throw.rs says what follows from one.

import { attempt } from "../driver/callbacks.js";
import type { ThrowKind } from "../generated/edge.js";
import { responseOf } from "./answer.js";
import { decide } from "./core.js";
import { errorListener } from "./ledger-link.js";
import type { IdempotentOptions } from "./options.js";

type Options = Pick<IdempotentOptions, "isRefusal" | "onError">;

interface KnownError {
  readonly status?: unknown;
  readonly statusCode?: unknown;
  readonly expose?: unknown;
  readonly getResponse?: () => Response;
  readonly issues?: unknown;
  readonly isJoi?: unknown;
}

export async function kindOf(error: unknown, options: Options): Promise<ThrowKind> {
  return isKnownRefusal(Object(error)) || (await isAppRefusal(error, options)) ? "refusal" : "fault";
}

/** Runs a handler that has no framework around it to answer its refusals. Any other throw is passed on. */
export async function answeringRefusals(
  handler: () => Response | Promise<Response>,
  options: Options,
): Promise<Response> {
  try {
    return await handler();
  } catch (error) {
    const known: KnownError = Object(error);
    const answer = decide((policy) => policy.answerRefusal(Number(known.status)));
    const namesItsAnswer = isKnownRefusal(known) && answer.status === known.status;
    if (!namesItsAnswer && !(await isAppRefusal(error, options))) throw error;
    const own = namesItsAnswer ? known.getResponse?.() : undefined;
    return own?.status === answer.status ? own : responseOf(answer);
  }
}

/** By shape, as each library does it: an app may hold several copies of one. An SDK's error has only a `status`. */
function isKnownRefusal({ status, statusCode, expose, getResponse, issues, isJoi }: KnownError): boolean {
  const isHttpError = typeof expose === "boolean" && statusCode === status;
  const isHttpException = typeof getResponse === "function";
  return (typeof status === "number" && (isHttpError || isHttpException)) || Array.isArray(issues) || isJoi === true;
}

async function isAppRefusal(error: unknown, { isRefusal, onError }: Options): Promise<boolean> {
  return Boolean(await attempt(() => isRefusal?.(error), errorListener(onError)));
}
