import type { KnownReason, Reason, State } from "./status.js";

export interface BreakerStatus {
  readonly origin: string;
  readonly state: "closed" | "open" | "half_open";
  /** In `stats()`, while it is open: when a probe may go, in epoch milliseconds. */
  readonly retryAt?: number;
}

export interface Tally {
  readonly attempts: number;
  /** Attempts that ended in anything but a success or an abort. */
  readonly failedAttempts: number;
  readonly outcomes: Readonly<Record<State, number>>;
  readonly reasons: Readonly<Partial<Record<KnownReason, number>>>;
}

export interface KeyStatus {
  readonly state: "ready" | "resting" | "set_aside";
  readonly reason?: Reason;
  readonly retryAt?: number;
}

/** A job's outcome counts for the endpoint of its last attempt. */
export interface EndpointStats extends Tally {
  readonly origin: string;
  readonly weight: number;
  /** In the pool's order. */
  readonly keys: readonly KeyStatus[];
}

/** Counts since the client was made, and how it stands now. */
export interface Stats extends Tally {
  readonly calls: number;
  /** Slots in use. */
  readonly inFlight: number;
  /** Calls in line for a slot, the rate limit or a cool-down. */
  readonly waiting: number;
  readonly breakers: readonly BreakerStatus[];
  readonly endpoints: readonly EndpointStats[];
}
