import type { Outcome } from "../types/status.js";
import { Alarm } from "./alarm.js";
import type { Context } from "./context.js";
import type { Entry } from "./entry.js";
import type { StoredRecord } from "./record.js";
import { asOutcome } from "./statuses.js";

interface Sender {
  /** On the clock of `performance.now()`. */
  readonly deadline: number;
  answer(response?: Response): void;
}

/** The calls of `send` that are waiting for a round of their job. */
export class Senders {
  readonly #context: Context;
  readonly #waiting = new Map<Entry, { senders: Set<Sender>; response?: Response | undefined }>();

  constructor(context: Context) {
    this.#context = context;
  }

  wait(entry: Entry, deadline: number): Promise<Outcome> {
    const { mirror, policy } = this.#context;
    const added = entry.record as StoredRecord;
    const waiting = this.#waiting.get(entry) ?? { senders: new Set<Sender>() };
    this.#waiting.set(mirror.pin(entry.id), waiting);
    policy.urge(entry.id, true);
    mirror.onChange();
    return new Promise((resolve) => {
      const answer = (response?: Response): void => {
        alarm.clear();
        waiting.senders.delete(sender);
        if (!waiting.senders.size) {
          this.#waiting.delete(entry);
          policy.urge(entry.id, false);
        }
        resolve(asOutcome(mirror.statuses.of(entry.record ?? added), response));
        // Other tabs were not told of the job at first, so that this one would get to send it.
        mirror.announce(entry.key);
        mirror.unpin(entry);
      };
      const [sender, alarm]: [Sender, Alarm] = [{ deadline, answer }, new Alarm(answer)];
      waiting.senders.add(sender);
      alarm.set(deadline);
    });
  }

  /** The time that the job's most patient sender has left, if it has any sender. */
  leftMs(entry: Entry): number | undefined {
    const deadlines = Array.from(this.#waiting.get(entry)?.senders ?? [], ({ deadline }) => deadline);
    return deadlines.length ? deadlines.reduce((a, b) => Math.max(a, b)) - performance.now() : undefined;
  }

  /** Keeps a response for the job's senders, and says whether it has any. */
  offer(entry: Entry, response: Response | undefined): boolean {
    const waiting = this.#waiting.get(entry);
    if (waiting) waiting.response = response;
    return waiting !== undefined;
  }

  answer(entry: Entry): void {
    const { senders, response } = this.#waiting.get(entry) ?? { senders: new Set<Sender>() };
    for (const sender of senders) sender.answer(senders.size > 1 ? response?.clone() : response);
  }
}
