// The fields and words come from src/policy/call/observation.rs.

import type * as Core from "../generated/client.js";
import type { Outcome } from "./status.js";

export type RequestKind = Core.RequestKind;

/** Which of the app's functions it was. `subscribe` is a listener of a job's store or of a queue. */
export type CallbackName =
  | `on${"Status" | "Attempt" | "GiveUp" | "Progress" | "Breaker" | "Success"}`
  | `poll.${"url" | "read"}`
  | "headers"
  | "owner"
  | "refresh"
  | "rewrite"
  | "lookup"
  | "classify"
  | "isLastEvent"
  | "fallback"
  | "fleet"
  | "subscribe"
  | "observers";

export type Occurrence =
  | Exclude<Core.Observation, { type: "answer" }>
  | (Extract<Core.Observation, { type: "answer" }> & Core.AttemptRecord)
  | { type: "callback_error"; callback: CallbackName; error: unknown }
  /** The client itself threw, as it does when `fetch` gives something that is no `Response`. */
  | { type: "client_error"; error: unknown }
  | { type: "end"; outcome: Outcome };

/** Later releases may add types. `at` is in epoch milliseconds. */
export type JobEvent = Readonly<Occurrence & { jobId: string; at: number }>;

/** The same object for all the events of one call, where a job id may be shared by several. */
export interface ObservedCall {
  /** A header that the call was given, or else one of its `parent`. */
  header(name: string): string | undefined;
}

/** For a `request` event it may return headers, which go wherever the attempt headers do. */
export type Observer = (event: JobEvent, call: ObservedCall) => unknown;
