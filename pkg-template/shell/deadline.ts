import { LONGEST_TIMER_MS } from "../driver/host.js";
import type { ClientOptions } from "../types/options.js";

/** The defaults of src/policy/call/time_limits.rs. */
const DEADLINE_MS = 60_000;
const DEADLINE_TO_GENERATE_MS = 300_000;

/** How long a call may wait before it has reached the core. */
export function deadlineOf({ effect, deadlineMs }: ClientOptions): number {
  const usual = effect === "generate" ? DEADLINE_TO_GENERATE_MS : DEADLINE_MS;
  // One that is no time at all is a mistake, which the core will name.
  return Math.min(deadlineMs! > 0 ? deadlineMs! : usual, LONGEST_TIMER_MS);
}
