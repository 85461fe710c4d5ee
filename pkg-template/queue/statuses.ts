import { notify } from "../driver/callbacks.js";
import type { BareStatus } from "../driver/protocol.js";
import type { QueueLink } from "../driver/queue-link.js";
import { messageFor } from "../index.js";
import type { Outcome } from "../types/status.js";
import type { Entry } from "./entry.js";
import type { Policy } from "./policy.js";
import type { StoredRecord } from "./record.js";
import type { QueuedStatus } from "./types.js";

/** A countdown in the message is no change to the job. */
const factsOf = (status: QueuedStatus | undefined): string => JSON.stringify({ ...status, message: "" });

export function asOutcome(status: QueuedStatus, response?: Response): Outcome {
  return Object.freeze(Object.defineProperty({ ...status }, "response", { value: response }));
}

/** Puts records into words, and tells subscribers and the client when they change. */
export class Statuses {
  readonly subscribers: Set<{ readonly listener: (status: QueuedStatus) => void }> = new Set();
  readonly #policy: Policy;
  readonly #link: QueueLink;

  constructor(policy: Policy, link: QueueLink) {
    this.#policy = policy;
    this.#link = link;
  }

  of(record: StoredRecord): QueuedStatus {
    const bare = this.#policy.status(record);
    // The record of a send in flight is there only in case of a crash.
    const history = bare.phase === "sending" ? record.history.slice(0, -1) : record.history;
    return this.#worded({ ...bare, history: Object.freeze(history.map(Object.freeze)) }, record);
  }

  /** For a request that was not stored, as another has its id. */
  conflict(record: StoredRecord): QueuedStatus {
    const verdict = {
      state: "failed",
      reason: "key_conflict",
      next: "fix_request",
      stoppedBy: "not_retryable",
    } as const;
    const bare = { ...verdict, attempts: 0, possiblyBilled: 0, addedAt: Date.now(), history: Object.freeze([]) };
    return this.#worded(bare, record);
  }

  /** `record` is `undefined` if the job is no longer listed. */
  show(entry: Entry, record: StoredRecord | undefined): void {
    const [shown, status] = [entry.status, record && this.of(record)];
    if (factsOf(shown) === factsOf(status)) return;
    entry.status = status;
    if (status) this.#link.show(status);
    const change = status ?? Object.freeze({ ...shown!, removed: true });
    for (const { listener } of Array.from(this.subscribers)) notify(listener, change);
  }

  #worded(bare: BareStatus & { history: unknown }, { jobId, slot, request }: StoredRecord): QueuedStatus {
    const { locale, action, messages } = { ...this.#link.options, ...request.options };
    const message = messageFor(bare, { locale, action, messages });
    return Object.freeze({ ...bare, message, jobId, ...(slot !== undefined && { slot }) }) as QueuedStatus;
  }
}
