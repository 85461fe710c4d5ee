import type * as Core from "../generated/client.js";
import type { Wording } from "../messages/index.js";
import type { Loaded } from "../generated/client.js";
import type { Observer } from "./events.js";
import type { BreakerStatus } from "./stats.js";
import type { AttemptRecord, KnownReason, Outcome, ServerSentEvent, Status } from "./status.js";

type Awaitable<T> = T | PromiseLike<T>;

/** Every field may be left out or `undefined`. */
type Optional<T> = { [Name in keyof T]?: T[Name] | undefined };

/**
 * What a repeat would cost. `read`: nothing. `generate`: money, but it changes nothing. `idempotent`: nothing, as the
 * server de-duplicates or the repeat is harmless. `write`: a duplicate.
 */
export type Effect = Core.Effect;

export type Backoff = Optional<{
  /** Default 1000. */
  baseMs: number;
  /** Default 2. */
  factor: number;
  /** No delay exceeds it. Default 30 000. */
  maxMs: number;
  /** Default `"equal"`: half to all of the delay. */
  jitter: Core.Jitter;
}>;

export interface LookupResult {
  state: Core.Finding;
  /** What the call resolves with when `state` is `applied`. */
  response?: Response | undefined;
}

/** A URL template with `{jobId}`, or a function. `key` is the idempotency key: the job id, but for `parent` or `scope`. */
export type Lookup = string | ((job: { jobId: string; key: string; signal: AbortSignal }) => Awaitable<LookupResult>);

export type PollOptions = Optional<{
  /** Where to ask, which may hold `{jobId}`; or a function of the answer that accepted the job. */
  url: string | ((accepted: Response) => Awaitable<string | URL>);
  /** What a poll's answer says. `progress` is from 0 to 1. */
  read: (poll: Response) => Awaitable<LookupResult & { progress?: number | undefined }>;
}>;

export type Classification = Optional<{
  reason: KnownReason;
  /** Whether a repeat may fare better. It never licenses a blind one. */
  retry: boolean;
  /** Whether the server acted on the request. */
  applied: boolean;
}>;

/** Options for the constructor or for one call, which wins. */
export type CallOptions = Wording &
  Optional<{
    /** The whole job, body included. Default 60 000, or 300 000 for `generate`. `Infinity` suits a long download. */
    deadlineMs: number;
    /** Until an attempt's headers; for `send`, until its body. Default: the time left, or 3/4 of it with a `lookup`. */
    attemptTimeoutMs: number;
    /** The longest silence in a stream or a resumable download; in a call's own options, in any body. Default 60 000. */
    idleTimeoutMs: number;
    /** Ends an attempt that has brought no content by then, whatever pings came. */
    firstContentMs: number;
    /** An event stream that is cut or stalls goes on from its last event, by its source's own protocol. */
    resumable: boolean;
    /** `send` follows a job that the server has accepted to its end. */
    poll: boolean | PollOptions;
    /** As the response's body arrives. `loaded` never goes back. */
    onProgress: (progress: Readonly<Loaded>) => unknown;
    /** A slow `read` or `generate` gets a second attempt beside it. `true` learns the delay. Default `false`. */
    hedge: boolean | { afterMs: number };
    /** Sends, the first included. Look-ups are not attempts. Default 4. */
    maxAttempts: number;
    backoff: Backoff;
    /** Default by method: `read` for GET, HEAD and OPTIONS, `idempotent` for PUT and DELETE, else `write`. */
    effect: Effect | ((request: { method: string; url: string }) => Effect | undefined);
    /** Repeats of a `generate` after attempts that may be billed. Default 1. */
    maxRegenerations: number;
    /** The call's tokens, in and out together, for pacing. Default: an estimate from the body. */
    cost: number;
    /** The largest response body that `send` holds. Default 32 MiB. */
    maxBodyBytes: number;
    /** The most of a stream or `Request` body that is kept for retries; a larger one gets one attempt. Default 8 MiB. */
    maxReplayBytes: number;
    /** The largest server-sent event. Default 16 MiB. */
    maxEventBytes: number;
    /** Names the user's action: 1–255 printable ASCII characters. Default: the `Idempotency-Key`, else a UUID. */
    jobId: string;
    /** The job may have been sent before, so it starts out doubtful. Default `false`. */
    resume: boolean;
    /** When the job was first sent, in epoch milliseconds. With it, a ledger can prove to `resume` or `check` that it failed. */
    startedAt: number;
    /** Default `"Idempotency-Key"`. */
    idempotencyHeader: string;
    /** How to ask the server what became of a doubtful write. */
    lookup: Lookup;
    /** The longest that the server can take to apply a request after the client has stopped waiting for it. */
    settleMs: number;
    /** Default `"auto"`: on, except cross-origin in a browser, where they would break the preflight. */
    attemptHeaders: boolean | "auto";
    /** The incoming request that this call serves. Its id, deadline, attempt budget and signal are taken over. */
    parent: Pick<Request, "headers" | "signal"> | { readonly rawHeaders: string[]; readonly socket: object };
    /** Whose call this is. The key sent becomes a hash of scope, id, method and URL. `null` sends a `parent`'s key as it is. */
    scope: string | null;
    /** Overrides the built-in table. It gets a copy of each response. */
    classify: (response: Response) => Awaitable<Classification | undefined>;
    /** Says which event ends a stream, in place of the built-in rules. */
    isLastEvent: (event: ServerSentEvent) => boolean;
    onStatus: (status: Status) => unknown;
    onAttempt: (record: AttemptRecord) => unknown;
    /** Called for a job that ends `failed` or `unknown`. */
    onGiveUp: (outcome: Outcome) => unknown;
    /** Default `globalThis.fetch`, read at each call. */
    fetch: (input: string | Request, init: RequestInit) => Promise<Response>;
  }>;

export type ResilientInit = RequestInit & CallOptions & { duplex?: "half" };

/** For `attach` and `stop`. */
export type RunInit = Omit<ResilientInit, "method" | "body" | "effect"> & { jobId: string };

export interface Endpoint {
  /** Relative inputs are appended to it. */
  baseUrl: string;
  /** Its share of jobs; 0 is a standby. Default 1. */
  weight?: number | undefined;
  /** Sent to this endpoint alone, over a call's own. */
  headers?: RequestInit["headers"] | undefined;
  /** A pool of API keys, for servers only. */
  keys?: readonly string[] | undefined;
  /** The header for `keys`, such as `x-api-key`. By default a key is a bearer token. */
  keyHeader?: string | undefined;
  /** Replaces a JSON body's `model`. A map is from the caller's names, and the endpoint is skipped for any other. */
  model?: string | Readonly<Record<string, string>> | undefined;
  /** Has the last word on each request to this endpoint. It must stay on its origin. */
  rewrite?: ((request: Request) => Request | Promise<Request>) | undefined;
  /** Give it a call's own credential headers though its origin is not the first endpoint's. Default `false`. */
  forwardCredentials?: boolean | undefined;
}

/** Default `{ failures: 5, successes: 2, openMs: 30_000 }`. */
export type BreakerOptions = Optional<{ failures: number; successes: number; openMs: number }>;

export interface RateLimit {
  perSecond: number;
  /** Default 1. */
  burst?: number | undefined;
}

/** Each is a bucket of one minute's worth for the whole client, full at first. */
export interface MinuteLimits {
  /** Attempts. */
  perMinute?: number | undefined;
  /** Each attempt takes its `cost`, or an estimate from its body. A `cost` above this is `too_large`. */
  tokensPerMinute?: number | undefined;
}

/** Asks a coordinator whether a call may go. `resilient-fetch/workers` makes one; what passes through it is private. */
export type Fleet = (question: object) => Promise<unknown>;

/** Fixed headers, or a function that is asked for them before each request. */
export type HeaderSource =
  RequestInit["headers"] | ((request: { jobId: string; url: string }) => Awaitable<RequestInit["headers"]>);

export type ClientOptions = CallOptions &
  Optional<{
    /** Credentials for each send and look-up to one of `origins`. A function needs `owner`. */
    headers: HeaderSource;
    /** Where `headers` go. Default: the page's origin, the `endpoints` and the first call's. */
    origins: readonly (string | URL)[];
    /** Who is signed in; a change ends the calls of the user before. `null` if `headers` is always one identity. */
    owner: (() => Awaitable<string | null | undefined>) | null;
    /** Renews what `headers` gives. After a 401 it is called once for all of an owner's calls, in all tabs. */
    refresh: () => Promise<unknown>;
    /** More names of headers and query parameters that hold credentials. */
    credentialNames: readonly string[];
    /** Caps retries at about a fifth of recent calls, plus a reserve of 20. Default `true`. */
    retryBudget: boolean;
    /** One call's `Retry-After` holds back the others to its origin, path and credential. Default `true`. */
    cooldown: boolean;
    /** Per origin. Default `false`. */
    breaker: boolean | BreakerOptions;
    onBreaker: (change: BreakerStatus) => unknown;
    /** Default unlimited. */
    maxConcurrent: number;
    /** Past this many calls in line, a call is `queue_full`. Default 10 000. */
    maxWaiting: number;
    /** The limits that you know. Those in a server's headers need no option. */
    rateLimit: Optional<RateLimit> & MinuteLimits;
    endpoints: readonly Endpoint[];
    /** Another answer for a `failed` job. The outcome stays `failed`, with `fallback: true`. */
    fallback: (outcome: Outcome) => Awaitable<Response | undefined>;
    fleet: Fleet;
    /** Each hears of every request, answer, wait and error in a callback. */
    observers: readonly Observer[];
  }>;

/** Spread into an SDK's constructor, to hand all retries to the client. */
export interface SdkOptions {
  readonly fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
  readonly maxRetries: 0;
  readonly timeout: number;
}
