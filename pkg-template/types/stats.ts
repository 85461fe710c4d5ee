// The fields come from src/policy/job/stats.rs.

import type * as Core from "../generated/client.js";
import type { Reason } from "./status.js";

type Frozen<Fields> = { readonly [Name in keyof Fields]: Readonly<Fields[Name]> };

export interface BreakerStatus extends Readonly<Core.BreakerStatus> {}

/** Calls that the cool-down is holding back. */
export interface LaneStatus extends Readonly<Omit<Core.LaneStatus, "reason">> {
  readonly reason: Reason;
}

/** A limit that a server's headers describe, or that `rateLimit` declares for a minute. */
export interface AllowanceStatus {
  /** With `path` and `model`, the calls that it covers. One that `rateLimit` declares has none of them. */
  readonly origin: string | undefined;
  readonly path: string | undefined;
  readonly model: string | undefined;
  readonly unit: Core.Unit;
  readonly limit: number;
  /** As the client reckons it now, with the calls that are under way. */
  readonly remaining: number;
}

export interface Tally extends Frozen<Core.Tally> {}

export interface KeyStatus extends Readonly<Omit<Core.KeyStatus, "reason">> {
  readonly reason?: Reason;
}

/** A job's outcome counts for the endpoint that it names. */
export interface EndpointStats extends Frozen<Omit<Core.EndpointStats, "keys">> {
  /** In the pool's order. */
  readonly keys: readonly KeyStatus[];
}

/** Counts since the client was made, and how it stands now. */
export interface Stats extends Frozen<Omit<Core.Stats, "lanes" | "breakers" | "endpoints">> {
  readonly lanes: readonly LaneStatus[];
  readonly allowances: readonly AllowanceStatus[];
  readonly breakers: readonly BreakerStatus[];
  readonly endpoints: readonly EndpointStats[];
}
