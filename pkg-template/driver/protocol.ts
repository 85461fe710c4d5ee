// What passes to and from the policy. src/web/events.rs and actions.rs are the other side, and
// src/policy/job/protocol.rs says what each one means.

import type { AttemptRecord, Outcome, Status } from "../types/status.js";

export const enum EventKind {
  Start,
  Tick,
  Abort,
  Prepared,
  Mistake,
  Withheld,
  Granted,
  Headers,
  NetworkError,
  Chunk,
  Drained,
  BodyEnded,
  BodyCut,
  LastEvent,
  Inspected,
  LookedUp,
  FellBack,
}

export type Event = [kind: EventKind, ...details: unknown[]];

export type Mode = "fetch" | "send" | "stream" | "check" | "sdk";
export type Answer = "nothing" | "body" | "events" | "lookup" | "fallback" | "mistake";
export type HeaderMap = Record<string, string>;
export type Head = [status: number, redirected: boolean, hasBody: boolean, headers: HeaderMap];

export type BareStatus = Omit<Status, "jobId" | "message">;
export type BareOutcome = Omit<Outcome, "jobId" | "message" | "history" | "response">;
export type BareRecord = Omit<AttemptRecord, "jobId" | "method" | "url" | "endpoint">;

export interface Route {
  endpoint?: number;
  keyIndex?: number;
  withCredentials?: true;
  holdsRedirects?: true;
}

/** What the recovery queue keeps from one round of a job for the next. `attempts` counts against `maxAttempts`. */
export interface Carry {
  attempts: number;
  possiblyBilled: number;
  doubtful?: boolean;
  accepted?: boolean;
  overruled?: boolean;
  target?: { endpoint?: number; key?: number };
}

/** How the recovery queue runs one round of a job. */
export interface RoundHooks {
  carry?: Carry;
  /** Awaited before each request leaves. `false`, or a throw, holds it back and ends the round; headers go with it. */
  gate?(kind: "send" | "lookup"): Promise<boolean | HeaderMap>;
  /** Called just after `gate`, in the same tick, and when the round starts to rest. */
  onProgress?(carry: Carry, absent: boolean, restMs?: number): void;
  onCarry?(carry: Carry): void;
}

/** The key of the client's method that is `send` with `RoundHooks`. */
export const RUN_ROUND: unique symbol = Symbol.for("resilient-fetch.round");

/** The key of the client's method that gives its constructor's options, for the other entries. */
export const DEFAULTS: unique symbol = Symbol.for("resilient-fetch.defaults");
