import type { DrainResult as PolicyDrainResult } from "../generated/queue.js";
import type { ResilientFetch } from "../index.js";
import type { Backoff, CallOptions, Effect } from "../types/options.js";
import type { AttemptRecord, Outcome, Status, StoppedBy } from "../types/status.js";
import type { QueueError } from "./error.js";
import type { QueueStore } from "./store.js";

type Awaitable<T> = T | PromiseLike<T>;

/** Whose jobs these are. `null` and `undefined` both mean nobody. */
export type Owner = string | number | null | undefined;

export interface QueueOptions {
  client: ResilientFetch;
  store: QueueStore;
  /**
   * A job is sent, looked up and listed only while this gives what it gave at `add`. `null` if there is one identity.
   * Default: the client's; one of the two must have it.
   */
  owner?: (() => Awaitable<Owner>) | null | undefined;
  /** Credentials. Asked for each request, and never stored. Default: the client's. */
  headers?: ((job: { jobId: string; url: string }) => Awaitable<RequestInit["headers"]>) | undefined;
  /** Renews the login after a 401. The queue pauses only if that does not help. Default: the client's. */
  refresh?: (() => Promise<unknown>) | undefined;
  /** More names of headers and query parameters that `add` refuses, beside the client's. */
  credentialNames?: readonly string[] | undefined;
  /** A job that is this old is no longer sent. Default 23 hours. */
  maxAgeMs?: number | undefined;
  /** How long the server remembers an idempotency key. Default 24 hours. */
  keyLifeMs?: number | undefined;
  /** The wait between rounds. Default `{ baseMs: 2000, factor: 2, maxMs: 300_000, jitter: "equal" }`. */
  backoff?: Backoff | undefined;
  /** How many jobs this queue works on at once. Default 4. */
  concurrency?: number | undefined;
  /** Past this many unfinished jobs of one owner, `add` rejects. Default 10 000. */
  maxJobs?: number | undefined;
  /** Past this size of body, `add` rejects. Default 8 MiB. */
  maxRequestBytes?: number | undefined;
  /** How long a job stays listed once it has succeeded or been cancelled. Default 24 hours. */
  keepMs?: number | undefined;
  /** How long a `failed` or `unknown` job stays listed. Default 30 days. */
  keepFailedMs?: number | undefined;
  /** Stores each success with its response, up to `maxRequestBytes`, for `queue.response`. Default false. */
  keepResponses?: boolean | undefined;
  /** Called in the tab that sent the job, with its response. */
  onSuccess?: ((outcome: Outcome) => unknown) | undefined;
  /** Called for a job that ends `failed` or `unknown`. Default: the client's. */
  onGiveUp?: ((outcome: Outcome) => unknown) | undefined;
  /** Called for a fault in the background, such as a record that cannot be read. Default `console.error`. */
  onError?: ((error: QueueError) => unknown) | undefined;
}

type Unstorable = "parent" | "classify" | "isLastEvent" | "onStatus" | "onAttempt" | "onGiveUp" | "fetch";

/** The options of a call that are plain data, and the queue's own. */
export type QueueInit = Omit<RequestInit, "signal" | "window"> &
  Omit<CallOptions, Unstorable | "effect" | "lookup"> & {
    effect?: Effect | undefined;
    /** A URL template with `{jobId}`. A function goes in the client's constructor. */
    lookup?: string | undefined;
    /** A newer job in the same slot supersedes an unsent older one. */
    slot?: string | undefined;
    /** A group's jobs go strictly in order, and wait behind one that has failed. `null` waits for no other job at all. */
    group?: string | null | undefined;
    /** JSON of up to 1 KiB, which is on the job's status. */
    label?: unknown;
  };

/** How a stored job stands: plain, frozen and JSON-safe. The object is the same until the job changes. */
export type QueuedStatus = Status & {
  /** Epoch milliseconds. */
  readonly addedAt: number;
  readonly slot?: string;
  readonly group?: string | null;
  readonly label?: unknown;
  /** The last 20 sends. */
  readonly history: readonly AttemptRecord[];
  readonly possiblyBilled: number;
  readonly stoppedBy?: StoppedBy;
  /** Only for `subscribe`: the job has left the list, as it was dismissed or pruned, or the owner changed. */
  readonly removed?: true;
};

/** The part of a `RecoveryQueue` that a view needs. Both functions work detached. */
export interface JobList {
  /** The present owner's jobs, oldest first. */
  list(this: void): Promise<QueuedStatus[]>;
  /** Calls `listener` for each change to one of those jobs, whichever tab made it. Returns the function that stops. */
  subscribe(this: void, listener: (status: QueuedStatus) => void): () => void;
}

export type DrainResult = Readonly<PolicyDrainResult>;
