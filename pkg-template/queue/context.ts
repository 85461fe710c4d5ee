import type { QueueLink } from "../driver/queue-link.js";
import type { Mirror } from "./mirror.js";
import type { Policy } from "./policy.js";
import type { QueueOptions } from "./types.js";

/** What the parts of one queue share. */
export interface Context {
  readonly options: QueueOptions;
  readonly link: QueueLink;
  readonly policy: Policy;
  readonly mirror: Mirror;
}
