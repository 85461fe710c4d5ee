import type { Outcome, Status } from "./types/status.js";

/** Registered, so that the ESM and CommonJS copies of the package understand each other's objects. */
export const OUTCOME: unique symbol = Symbol.for("resilient-fetch.outcome");

interface Carrier {
  [OUTCOME]?: () => Outcome;
  headers?: Carrier;
  cause?: unknown;
  lastError?: unknown;
}

/** Abort reasons belong to the caller, so nothing is written on them. */
const abortOutcomes = new WeakMap<object, Outcome>();

/** A job that has no response to show, or a body or stream that did not arrive whole. */
export class ResilientFetchError extends Error {
  override readonly name: string = "ResilientFetchError";
  readonly outcome: Outcome;

  // The runtime's error is not kept as `cause`: it may quote the URL, and SDKs retry on the codes in it.
  constructor(outcome: Outcome) {
    super(outcome.message);
    this.outcome = outcome;
    Object.defineProperty(this, OUTCOME, { value: () => outcome });
  }
}

/** Many calls may share one signal. Its reason keeps the state that comes last here, so that no doubt is hidden. */
const careFor = (outcome: Outcome | undefined): number =>
  ["cancelled", "failed", "succeeded", "pending", "unknown"].findIndex((state) => state === outcome?.state);

export function noteAbort(reason: unknown, outcome: Outcome): void {
  if (reason && typeof reason === "object" && careFor(outcome) > careFor(abortOutcomes.get(reason))) {
    abortOutcomes.set(reason, outcome);
  }
}

/** The outcome behind a response or error from the client, also where an SDK has wrapped it. */
export function outcomeOf(responseOrError: unknown): Outcome | undefined {
  let carrier = responseOrError as Carrier | undefined;
  for (let depth = 0; carrier && depth < 8; depth++) {
    const outcome = (carrier[OUTCOME] ?? carrier.headers?.[OUTCOME])?.() ?? abortOutcomes.get(carrier);
    if (outcome) return outcome;
    carrier = (carrier.lastError ?? carrier.cause) as Carrier | undefined;
  }
  return undefined;
}

/** A body for a response that stands for an outcome, in the shape that the AI SDKs show as an error. */
export function describeAsJson({ state, reason, message, providerCode, httpStatus, jobId }: Status): string {
  const error = state === "pending" ? undefined : { message, type: reason, code: providerCode };
  return JSON.stringify({ state, jobId, httpStatus, error });
}
