// `once` may free its key only if no call with that key may have been applied, whichever client made it.

import type { Status } from "../types/status.js";

/** Registered, since the client and the server half may be different copies of the package. */
export const CALL_WATCHERS: unique symbol = Symbol.for("resilient-fetch.call-watchers");

/** For each job id that is being watched, a way to read each of its calls' latest status. */
export interface Watched {
  [CALL_WATCHERS]?: Map<string, (() => Partial<Status>)[]>;
}
