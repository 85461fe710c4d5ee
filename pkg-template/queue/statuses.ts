import { notify } from "../driver/callbacks.js";
import type { BareStatus } from "../driver/protocol.js";
import type { QueueLink } from "../driver/queue-link.js";
import { messageFor, type Wording } from "../index.js";
import type { Outcome } from "../types/status.js";
import type { Entry } from "./entry.js";
import type { Policy } from "./policy.js";
import type { StoredRecord } from "./record.js";
import type { Draft } from "./request.js";
import type { QueuedStatus } from "./types.js";

const UNSTORED = {
  conflict: { state: "failed", reason: "key_conflict", next: "fix_request", stoppedBy: "not_retryable" },
  /** The store may still take the job. */
  late: { state: "unknown", reason: "timeout", next: "check_status", stoppedBy: "deadline" },
} as const;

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
    return this.#worded(
      { ...bare, history: Object.freeze(history.map(Object.freeze)) },
      record.jobId,
      record.slot,
      record.request.options,
    );
  }

  /** For a call that has no record of its own. */
  unstored(verdict: keyof typeof UNSTORED, { terms: { jobId }, slot, call }: Draft): QueuedStatus {
    const counts = { attempts: 0, possiblyBilled: 0, addedAt: Date.now(), history: Object.freeze([]) };
    return this.#worded({ ...UNSTORED[verdict], ...counts }, jobId, slot, call.options);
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

  #worded(
    bare: BareStatus & { history: unknown },
    jobId: string,
    slot: string | undefined,
    wording: Wording,
  ): QueuedStatus {
    const { locale, action, messages } = { ...this.#link.options, ...wording };
    const message = messageFor(bare, { locale, action, messages });
    return Object.freeze({ ...bare, message, jobId, ...(slot !== undefined && { slot }) }) as QueuedStatus;
  }
}
