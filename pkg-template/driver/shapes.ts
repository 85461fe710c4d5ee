import type * as Bindings from "../generated/client.js";

type Fields<Name extends keyof Bindings.Shapes> = Parameters<Bindings.Shapes[Name]>;

/** Makes a job's reports from their fields. */
export class Shapes implements Bindings.Shapes {
  readonly #jobId: string;

  constructor(jobId: string) {
    this.#jobId = jobId;
  }

  makeCause(...[reason, httpStatus, providerCode, requestId]: Fields<"makeCause">): Bindings.Cause {
    const cause: Bindings.Cause = {};
    if (reason) cause.reason = reason;
    if (httpStatus !== undefined) cause.httpStatus = httpStatus;
    if (providerCode !== undefined) cause.providerCode = providerCode;
    if (requestId !== undefined) cause.requestId = requestId;
    return cause;
  }

  makeStatus(
    ...[state, phase, next, attempts, possiblyBilled, retryAt, cause, progress, location]: Fields<"makeStatus">
  ): Bindings.Status {
    const status: Bindings.Status = phase ? { state, phase, next, attempts } : { state, next, attempts };
    if (possiblyBilled) status.possiblyBilled = possiblyBilled;
    if (retryAt !== undefined) status.retryAt = retryAt;
    Object.assign(status, cause);
    if (progress !== undefined) status.progress = progress;
    if (location !== undefined) status.location = location;
    return status;
  }

  makeOutcome(...[status, stoppedBy, endpoint, retriedAbove, fallback]: Fields<"makeOutcome">): Bindings.Outcome {
    const outcome: Bindings.Outcome = status;
    if (stoppedBy) outcome.stoppedBy = stoppedBy;
    if (endpoint !== undefined) outcome.endpoint = endpoint;
    if (retriedAbove) outcome.retriedAbove = true;
    if (fallback) outcome.fallback = true;
    return outcome;
  }

  makeRecord(
    ...[
      attempt,
      result,
      cause,
      startedAt,
      durationMs,
      retryAfterMs,
      errorCode,
      endpoint,
      keyIndex,
      hedge,
      keySetAside,
      fleetUnreachable,
      method,
      url,
    ]: Fields<"makeRecord">
  ): Bindings.AttemptRecord {
    const record: Bindings.AttemptRecord = { attempt, result, startedAt, durationMs, jobId: this.#jobId, method, url };
    Object.assign(record, cause);
    if (retryAfterMs !== undefined) record.retryAfterMs = retryAfterMs;
    if (errorCode !== undefined) record.errorCode = errorCode;
    if (endpoint !== undefined) record.endpoint = endpoint;
    if (keyIndex !== undefined) record.keyIndex = keyIndex;
    if (hedge) record.hedge = true;
    if (keySetAside) record.keySetAside = true;
    if (fleetUnreachable) record.fleetUnreachable = true;
    return record;
  }
}
