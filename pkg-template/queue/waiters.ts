import type { Outcome } from "../types/status.js";
import { Alarm } from "./alarm.js";
import type { Context } from "./context.js";
import type { Entry } from "./entries.js";
import type { StoredRecord } from "./record.js";
import { asOutcome } from "./statuses.js";

interface Waiter {
  /** On the clock of `performance.now()`. */
  readonly deadline: number;
  answer(response?: Response): void;
}

/** The calls of `send` that are waiting for a round of their job. */
export class Waiters {
  readonly #context: Context;
  readonly #waiting = new Map<Entry, { waiters: Set<Waiter>; response?: Response | undefined }>();

  constructor(context: Context) {
    this.#context = context;
  }

  wait(entry: Entry, deadline: number): Promise<Outcome> {
    const { cache, policy } = this.#context;
    const added = entry.record as StoredRecord;
    const waiting = this.#waiting.get(entry) ?? { waiters: new Set<Waiter>() };
    this.#waiting.set(cache.entries.pin(entry.id), waiting);
    policy.setAwaited(entry.id, true);
    cache.onChange();
    return new Promise((resolve) => {
      const answer = (response?: Response): void => {
        alarm.clear();
        waiting.waiters.delete(waiter);
        if (!waiting.waiters.size) {
          this.#waiting.delete(entry);
          policy.setAwaited(entry.id, false);
        }
        resolve(asOutcome(cache.statuses.of(entry.record ?? added), response));
        // Other tabs were not told of the job at first, so that this one would get to send it.
        cache.announce(entry.key);
        cache.entries.unpin(entry);
      };
      const [waiter, alarm]: [Waiter, Alarm] = [{ deadline, answer }, new Alarm(answer)];
      waiting.waiters.add(waiter);
      alarm.set(deadline);
    });
  }

  /** The time that the job's most patient waiter has left, if it has any waiter. */
  leftMs(entry: Entry): number | undefined {
    const deadlines = Array.from(this.#waiting.get(entry)?.waiters ?? [], ({ deadline }) => deadline);
    return deadlines.length ? deadlines.reduce((a, b) => Math.max(a, b)) - performance.now() : undefined;
  }

  /** Keeps a response for the job's waiters, and says whether it has any. */
  offer(entry: Entry, response: Response | undefined): boolean {
    const waiting = this.#waiting.get(entry);
    if (waiting) waiting.response = response;
    return waiting !== undefined;
  }

  answer(entry: Entry): void {
    const { waiters, response } = this.#waiting.get(entry) ?? { waiters: new Set<Waiter>() };
    for (const waiter of waiters) waiter.answer(waiters.size > 1 ? response?.clone() : response);
  }
}
