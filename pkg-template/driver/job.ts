import type { Effect } from "../generated/client.js";
import type { CallArguments } from "./arguments.js";
import type { RoundHooks } from "./client-link.js";
import type { Observers } from "./observers.js";

/** What every part of a call knows of its job. */
export interface Job {
  readonly jobId: string;
  readonly effect: Effect;
  readonly given: CallArguments;
  readonly hooks: RoundHooks | undefined;
  readonly observers: Observers;
}
