// The fields and words come from src/policy/base/status.rs and vocabulary.rs.

import type * as Core from "../generated/client.js";

/** Leaves room for values that a later release adds, and keeps completion for the known ones. */
type Open<Known extends string> = Known | (string & {});

/** The only closed set here. `failed` and `cancelled` mean that a write was not applied. */
export type State = Core.State;

export type KnownPhase = Core.StatusPhase;
export type KnownReason = Core.Reason;
export type KnownNext = Core.Next;

export type Phase = Open<KnownPhase>;
export type Reason = Open<KnownReason>;
export type Next = Open<KnownNext>;
export type StoppedBy = Open<Core.StoppedBy>;

interface OpenFields {
  phase: Phase;
  reason: Reason;
  next: Next;
  stoppedBy: StoppedBy;
  result: Open<Core.Verdict>;
}

type Published<Fields> = {
  readonly [Name in keyof Fields]: Name extends keyof OpenFields ? OpenFields[Name] : Fields[Name];
};

interface StatusIn<S extends State> extends Published<Core.Status> {
  readonly state: S;
  /** For a person. It never holds text from the server. */
  readonly message: string;
  readonly jobId: string;
  /** What a repeat would cost. Every status from a client or a queue has it. */
  readonly effect?: Core.Effect;
}

/** How a job stands: plain, frozen and JSON-safe. */
export type Status = { [S in State]: StatusIn<S> }[State];

/** One send, for a log. It holds no credential, query string or body. */
export interface AttemptRecord extends Published<Core.AttemptRecord> {}

interface Ending extends Published<Omit<Core.Outcome, keyof Core.Status>> {
  /** Attempts of a `generate` that got no whole answer, and may be billed. */
  readonly possiblyBilled: number;
  /** The last response. It is not enumerable, so logging an outcome does not print its URL or headers. */
  readonly response?: Response;
  readonly history: readonly AttemptRecord[];
}

/** All that is known when a call ends. */
export type Outcome = Status & Ending;

/** One job's status, in the shape that `useSyncExternalStore` takes. */
export interface JobStore {
  getSnapshot(this: void): Status | undefined;
  subscribe(this: void, listener: (status: Status) => void): () => void;
}

export interface ServerSentEvent {
  /** `"message"` unless the server named it. */
  readonly type: string;
  readonly data: string;
  /** The last id that the stream has set, or `""`. */
  readonly id: string;
}

/** Its loop throws `ResilientFetchError` unless the stream arrives whole. It can be read once. */
export interface EventStream extends AsyncIterable<ServerSentEvent> {
  /** Never rejects. */
  readonly outcome: Promise<Outcome>;
}
