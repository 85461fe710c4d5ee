import { sharedState } from "./core/shared-state.js";
import type { Outcome, Status } from "./types/status.js";

/** Registered, so that the ESM and CommonJS copies of the package understand each other's objects. */
export const OUTCOME: unique symbol = Symbol.for("resilient-fetch.outcome");

/** On the error of a stream: the data of the event that ended it. It is the server's text, so no log shows it. */
export const ERROR_EVENT: unique symbol = Symbol.for("resilient-fetch.error-event");

/** The fields in which the SDKs' results and errors keep what `fetch` gave them, or was given. */
const LEADS = [
  "headers",
  "responseHeaders",
  "lastError",
  "cause",
  "detail",
  "response",
  "lastResponse",
  "request",
] as const;

type Carrier = { [OUTCOME]?: () => Outcome } & { [Lead in (typeof LEADS)[number]]?: unknown };

/** Abort reasons belong to the caller, so nothing is written on them. */
const abortOutcomes = /* @__PURE__ */ sharedState("aborts", () => new WeakMap<object, Outcome>());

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

  static override [Symbol.hasInstance](value: unknown): boolean {
    // A `NetworkError` is one, and so is one from another copy of the package.
    const isOurs = (value as Error | undefined)?.name === "ResilientFetchError" && OUTCOME in (value as Error);
    return super[Symbol.hasInstance](value) || (this === ResilientFetchError && isOurs);
  }
}

/** A `TypeError`, as `fetch` gives, and a `ResilientFetchError` too. */
class NetworkError extends TypeError {
  override readonly name: string = "ResilientFetchError";
  /** axios passes it on as its own. */
  readonly code: string = "ERR_NETWORK";
  readonly outcome: Outcome;

  // `useChat` looks for these words. @google/genai would retry a message that began with them.
  constructor(outcome: Outcome) {
    super(`${outcome.message} (fetch: network error)`);
    this.outcome = outcome;
    Object.defineProperty(this, OUTCOME, { value: () => outcome });
  }
}

/** `isCut` says that the connection failed under a body, whose status may have given the job another reason. */
export function errorFor(outcome: Outcome, isCut = false): ResilientFetchError {
  const { reason, providerCode } = outcome;
  const isNetwork = isCut || reason === "network" || (reason === "incomplete" && providerCode === undefined);
  return new (isNetwork ? NetworkError : ResilientFetchError)(outcome);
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
  const carriers = new Set([responseOrError as Carrier | undefined]);
  for (const carrier of carriers) {
    if (typeof carrier !== "object" || !carrier) continue;
    const outcome = carrier[OUTCOME]?.() ?? abortOutcomes.get(carrier);
    if (outcome) return outcome;
    if (carriers.size < 64) for (const lead of LEADS) carriers.add(carrier[lead] as Carrier | undefined);
  }
  return undefined;
}

/** A body for a response that stands for an outcome, in the shape that the AI SDKs show as an error. */
export function describeAsJson(
  { state, reason, message, providerCode, httpStatus, jobId }: Status,
  more?: object,
): string {
  const error = state === "pending" ? undefined : { message, type: reason, code: providerCode };
  return JSON.stringify({ state, jobId, httpStatus, error, ...more });
}
