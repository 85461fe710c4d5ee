// What the recovery queue needs of a client, besides its rounds.

import type { Effect, ResilientInit } from "../types/options.js";
import type { Status } from "../types/status.js";
import type { Call, Input } from "./call.js";
import type { Carry } from "./protocol.js";

/** What a call would run on, with the client's options and the defaults filled in. */
export interface Terms {
  jobId: string;
  effect: Effect;
  insistsOnKey: boolean;
  hasLookup: boolean;
  deadlineMs: number;
  maxAttempts: number;
  maxRegenerations: number;
  settleMs?: number;
}

export interface QueueLink {
  readonly options: Call["options"];
  /** Checks a call as `send` would, and starts nothing. */
  preview(input: Input, init: ResilientInit): { call: Call; terms: Terms };
  /** What the last call with this id carried when it ended. */
  carryOf(jobId: string): Carry | undefined;
  /** A round's verdict is not the job's, so the queue speaks for it in `client.job()`. */
  show(status: Status): void;
}

export const QUEUE_LINK: unique symbol = Symbol.for("resilient-fetch.queue");
