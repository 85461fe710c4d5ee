import type { JobCache } from "./cache.js";
import type { Session } from "./session.js";
import type { Setup } from "./setup.js";

/** What the parts of one partition share. */
export interface Context extends Setup {
  readonly session: Session;
  readonly cache: JobCache;
}
