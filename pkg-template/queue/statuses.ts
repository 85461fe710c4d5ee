import { notify } from "../driver/callbacks.js";
import type { Preview } from "../driver/client-link.js";
import { hideLocation } from "../driver/location.js";
import type { JobStatus } from "../generated/queue.js";
import { messageFor, type Wording } from "../index.js";
import type { Effect } from "../types/options.js";
import type { AttemptRecord, Outcome } from "../types/status.js";
import type { Entry } from "./entries.js";
import type { Marks, StoredRecord } from "./record.js";
import type { Setup } from "./setup.js";
import type { QueuedStatus } from "./types.js";

/** A countdown in the message is no change to the job. */
const factsOf = (status: QueuedStatus | undefined): string => JSON.stringify({ ...status, message: "" });

export function asOutcome(status: QueuedStatus, response?: Response): Outcome {
  const descriptors = { ...Object.getOwnPropertyDescriptors(status), response: { value: response } };
  return Object.freeze(Object.defineProperties({}, descriptors)) as Outcome;
}

function frozen(json: unknown): unknown {
  if (typeof json === "object" && json) Object.values(Object.freeze(json)).forEach(frozen);
  return json;
}

let changes = 0;

/** How many changes have been shown so far, to compare with an entry's `shownAt`. */
export const changesShown = (): number => changes;

/** Puts records into words, and tells subscribers and the client when they change. */
export class Statuses {
  readonly subscribers: Set<{ readonly listener: (status: QueuedStatus) => void }> = new Set();
  readonly #setup: Setup;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  of(record: StoredRecord, bare: JobStatus = this.#setup.policy.status(record.job)): QueuedStatus {
    // The record of a send in flight is there only in case of a crash.
    const history = bare.phase === "sending" ? record.history.slice(0, -1) : record.history;
    return this.#worded(
      { ...bare, effect: record.job.effect, history: Object.freeze(history.map((attempt) => Object.freeze(attempt))) },
      record.jobId,
      record,
      record.request.options,
    );
  }

  /** For a call that has no record of its own. */
  unstored(bare: JobStatus, { plan, call }: Preview, marks: Marks): QueuedStatus {
    return this.#worded({ ...bare, effect: plan.effect, history: Object.freeze([]) }, plan.jobId, marks, call.options);
  }

  /** `bare` is `undefined` if the job is no longer listed. */
  show(entry: Entry, bare: JobStatus | undefined): void {
    const [shown, status] = [entry.status, bare && this.of(entry.record!, bare)];
    if (shown?.phase === status?.phase && factsOf(shown) === factsOf(status)) return;
    [entry.status, entry.shownAt] = [status, ++changes];
    if (status) this.#setup.link.show(status);
    const change = status ?? Object.freeze({ ...shown!, removed: true });
    const blame = this.#setup.link.blame(change.jobId, "subscribe");
    for (const { listener } of Array.from(this.subscribers)) notify(listener, change, blame);
  }

  tellGiveUp(status: QueuedStatus): void {
    const { options, link } = this.#setup;
    notify(options.onGiveUp ?? link.options.onGiveUp, asOutcome(status), link.blame(status.jobId, "onGiveUp"));
  }

  #worded(
    bare: JobStatus & { effect: Effect; history: readonly AttemptRecord[] },
    jobId: string,
    { slot, group, label }: Marks,
    wording: Wording,
  ): QueuedStatus {
    const { locale, action, messages } = { ...this.#setup.link.options, ...wording };
    const message = messageFor(bare, { locale, action, messages });
    const marks = Object.entries({ slot, group, label: frozen(label) }).filter(([, value]) => value !== undefined);
    return Object.freeze(
      hideLocation({ possiblyBilled: 0, ...bare, message, jobId, ...Object.fromEntries(marks) }),
    ) as QueuedStatus;
  }
}
