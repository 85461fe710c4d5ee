/** Leaves room for values that a later release adds, and keeps completion for the known ones. */
type Open<Known extends string> = Known | (string & {});

/** The only closed set here. `failed` and `cancelled` mean that a write was not applied. */
export type State = "pending" | "succeeded" | "failed" | "unknown" | "cancelled";

export type KnownPhase =
  "waiting" | "sending" | "backoff" | "checking" | "streaming" | "accepted" | "queued" | "offline";

export type KnownReason =
  | "invalid_request"
  | "auth"
  | "forbidden"
  | "not_found"
  | "conflict"
  | "key_conflict"
  | "quota_exhausted"
  | "rate_limited"
  | "overloaded"
  | "server_error"
  | "network"
  | "timeout"
  | "incomplete"
  | "rejected"
  | "too_large"
  | "circuit_open"
  | "queue_full"
  | "expired"
  | "superseded"
  | "redirected"
  | "not_event_stream";

export type KnownNext =
  "none" | "wait" | "fix_request" | "sign_in" | "check_billing" | "try_later" | "check_status" | "regenerate";

export type Phase = Open<KnownPhase>;
export type Reason = Open<KnownReason>;
export type Next = Open<KnownNext>;
export type StoppedBy = Open<
  | "deadline"
  | "attempts"
  | "retry_budget"
  | "not_retryable"
  | "unsafe_to_repeat"
  | "circuit_open"
  | "abort"
  | "body_not_replayable"
  | "queue_full"
>;

interface Cause {
  /** The cause, such as `rate_limited`. */
  readonly reason?: Reason;
  readonly httpStatus?: number;
  /** The provider's own error code, such as `insufficient_quota`. */
  readonly providerCode?: string;
  readonly requestId?: string;
}

interface StatusIn<S extends State> extends Cause {
  readonly state: S;
  /** What a `pending` job is doing. */
  readonly phase?: Phase;
  /** What the person should do. */
  readonly next: Next;
  /** For a person. It never holds text from the server. */
  readonly message: string;
  readonly jobId: string;
  /** Sends so far. */
  readonly attempts: number;
  /** When the next attempt is due, or when the server may be asked again, in epoch milliseconds. */
  readonly retryAt?: number;
}

/** How a job stands: plain, frozen and JSON-safe. */
export type Status = { [S in State]: StatusIn<S> }[State];

/** One send, for a log. It holds no credential, query string or body. */
export interface AttemptRecord extends Cause {
  readonly jobId: string;
  /** From 1. */
  readonly attempt: number;
  readonly method: string;
  /** The origin and path. */
  readonly url: string;
  /** `refused` and `unsent` attempts were certainly not acted on; a `doubtful` one may have been. */
  readonly result: Open<"succeeded" | "accepted" | "refused" | "unsent" | "doubtful">;
  /** Epoch milliseconds. */
  readonly startedAt: number;
  readonly durationMs: number;
  /** The wait that the server asked for. */
  readonly retryAfterMs?: number;
  /** The runtime's code for a network error, such as `ECONNRESET`. */
  readonly errorCode?: string;
  /** An index into `endpoints`. */
  readonly endpoint?: number;
  /** An index into that endpoint's `keys`. */
  readonly keyIndex?: number;
  /** That key was spent or revoked, and is no longer used. */
  readonly keySetAside?: true;
  /** The fleet coordinator could not be reached, so only local limits applied. */
  readonly fleetUnreachable?: true;
}

/** All that is known when a call ends. */
export type Outcome = Status & {
  /** The last response. It is not enumerable, so logging an outcome does not print its URL or headers. */
  readonly response?: Response;
  readonly history: readonly AttemptRecord[];
  /** Attempts of a `generate` that got no whole answer, and may be billed. */
  readonly possiblyBilled: number;
  /** Why trying ended, as against `reason`, which is why the attempts failed. */
  readonly stoppedBy?: StoppedBy;
  /** `response` came from the `fallback` option. */
  readonly fallback?: true;
  /** The `parent` is another such client, and it holds the attempt budget. */
  readonly retriedAbove?: true;
};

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
