export { ResilientFetch } from "./client.js";
export { logTo } from "./log-to.js";
export { messageFor, type Wording } from "./messages/index.js";
export { outcomeOf, ResilientFetchError } from "./outcome.js";
export { toResponse } from "./to-response.js";
export type { CallbackName, JobEvent, ObservedCall, Observer, RequestKind } from "./types/events.js";
export type * from "./types/options.js";
export type * from "./types/stats.js";
export type * from "./types/status.js";
