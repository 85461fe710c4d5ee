// OpenTelemetry's conventions for an HTTP client, and this package's own under `resilient_fetch`.

import type { Attributes } from "@opentelemetry/api";
import type { JobEvent } from "../types/events.js";
import type { Outcome } from "../types/status.js";

export type EventOf<Type extends JobEvent["type"]> = Extract<JobEvent, { type: Type }>;

export function ofRequest({ jobId, kind, attempt, method, url }: EventOf<"request">): Attributes {
  const own = { "resilient_fetch.job_id": jobId, "resilient_fetch.kind": kind };
  if (!url) return own;
  const { hostname, port, protocol } = new URL(url);
  const isRepeat = (kind === "attempt" || kind === "hedge") && attempt > 1;
  return {
    ...own,
    "http.request.method": method,
    "http.request.resend_count": isRepeat ? attempt - 1 : undefined,
    "url.full": url,
    "server.address": hostname.replace(/^\[|\]$/g, ""),
    "server.port": Number(port) || (protocol === "https:" ? 443 : 80),
  };
}

/** A look-up's 404 is an answer, not an error. */
export function errorTypeOf({ reason, finding, httpStatus = 0 }: EventOf<"answer">): string | undefined {
  return reason ?? (httpStatus >= 400 && !finding ? `${httpStatus}` : undefined);
}

export function ofAnswer(answer: EventOf<"answer">): Attributes {
  return {
    "http.response.status_code": answer.httpStatus,
    "resilient_fetch.result": answer.result,
    "resilient_fetch.finding": answer.finding,
    "resilient_fetch.provider_code": answer.providerCode,
    "resilient_fetch.request_id": answer.requestId,
    "resilient_fetch.endpoint": answer.endpoint,
  };
}

export function ofOutcome(outcome: Outcome): Attributes {
  return {
    "resilient_fetch.state": outcome.state,
    "resilient_fetch.reason": outcome.reason,
    "resilient_fetch.stopped_by": outcome.stoppedBy,
    "resilient_fetch.attempts": outcome.attempts,
    "resilient_fetch.possibly_billed": outcome.possiblyBilled,
  };
}
