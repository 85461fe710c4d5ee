import type { LazyStatus } from "../board.js";
import type * as Bindings from "../generated/client.js";
import { messageFor } from "../messages/index.js";
import type { ClientOptions } from "../types/options.js";
import type { Status } from "../types/status.js";
import { hideLocation } from "./location.js";

/** All that a job's statuses have in common. It outlives the call, so it holds nothing else of it. */
export interface Subject extends Pick<ClientOptions, "locale" | "action" | "messages"> {
  readonly jobId: string;
  readonly effect: Bindings.Effect;
}

export function worded(bare: Bindings.Status, subject: Subject): Status {
  const status = { jobId: subject.jobId, message: "", effect: subject.effect, ...bare };
  status.message = messageFor(status, subject);
  return status as Status;
}

/** Most statuses are never looked at. */
export class UnwordedStatus implements LazyStatus {
  readonly #bare: Bindings.Status;
  readonly #subject: Subject;
  #status: Status | undefined;

  constructor(bare: Bindings.Status, subject: Subject) {
    this.#bare = bare;
    this.#subject = subject;
  }

  get status(): Status {
    return (this.#status ??= Object.freeze(hideLocation(worded(this.#bare, this.#subject))));
  }
}
