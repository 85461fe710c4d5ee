import { ignore, notify } from "../driver/callbacks.js";
import type { Context } from "./context.js";
import type { Entry } from "./entry.js";
import { QueueError, stored } from "./error.js";
import { meet } from "./policy.js";
import { keyOf, type StoredRecord } from "./record.js";
import { capture, type Draft } from "./request.js";
import { Serial } from "./serial.js";
import { asOutcome } from "./statuses.js";
import type { QueuedStatus } from "./types.js";

type NewJob = Omit<StoredRecord, "version" | "job">;

/** Is given a job the moment that it is stored, and takes over announcing it. */
type Claim = (entry: Entry) => void;

/** Stores new jobs. */
export class Intake {
  readonly #context: Context;
  readonly #perSlot = new Serial();
  /** Jobs that are on their way to the store. */
  #adding = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  add(draft: Draft, claim?: Claim): Promise<QueuedStatus> {
    const { mirror, policy } = this.#context;
    const { slot, terms } = draft;
    // All three are read now: by the time that the job's turn comes, another user may have signed in.
    const earlier = this.#earlier(draft);
    const reading = Promise.all([mirror.sense(), capture(draft, policy.maxRequestBytes)]);
    reading.catch(ignore);
    const store = async (): Promise<QueuedStatus> => {
      const [owner, [request, body]] = await reading;
      const job = { jobId: terms.jobId, owner, slot, request, history: [] };
      await mirror.load();
      return this.#inSlot(job, async () => {
        const insert = (): Promise<QueuedStatus | null> => this.#insert(job, body, draft, earlier, claim);
        // Other tabs may have finished jobs that this one still counts.
        const status = (await insert()) ?? (await mirror.reload().then(insert));
        if (!status) throw new QueueError("queue_full", "the queue already holds its maxJobs of unfinished jobs");
        return status;
      });
    };
    return slot === undefined ? store() : this.#perSlot.run(slot, store);
  }

  /** What the client knows of direct calls with this id. */
  #earlier({ call, terms: { jobId } }: Draft): object {
    const { options, link } = this.#context;
    const status = options.client.job(jobId).getSnapshot();
    const direct = status && !("addedAt" in status) && { ...status, carry: link.carryOf(jobId) };
    return { ...direct, resumed: call.options.resume };
  }

  /** A slot is locked while a job joins it, so that all tabs agree on which is the newest. */
  async #inSlot(job: NewJob, insert: () => Promise<QueuedStatus>): Promise<QueuedStatus> {
    if (job.slot === undefined) return insert();
    const { mirror } = this.#context;
    const name = `slot${keyOf(job.owner, job.slot)}`;
    let unlock: (() => void) | undefined;
    while (!(unlock = await stored(() => mirror.peers.tryLock(name)))) {
      await stored(() => mirror.peers.whenUnlocked(name));
    }
    try {
      await mirror.tidySlot(job);
      const status = await insert();
      // The job is safe by now, and its first round does this again.
      await mirror.tidySlot(job).catch(mirror.report);
      return status;
    } finally {
      unlock();
    }
  }

  /** `null` if the queue is full. */
  #insert(
    job: NewJob,
    body: Uint8Array | undefined,
    draft: Draft,
    earlier: object,
    claim: Claim | undefined,
  ): Promise<QueuedStatus | null> {
    const { mirror, policy, options, link } = this.#context;
    const key = keyOf(job.owner, job.jobId);
    return mirror.edit(key, async (seen) => {
      if (seen.fault) throw seen.fault;
      const meeting = seen.record && meet(seen.record, seen.record.request.fingerprint === job.request.fingerprint);
      if (meeting === "conflict") {
        const status = mirror.statuses.unstored("conflict", draft);
        notify(options.onGiveUp ?? link.options.onGiveUp, asOutcome(status));
        return status;
      }
      if (meeting !== "same") {
        const [change, version] = policy.create(draft.terms, earlier, this.#adding);
        if (!change) return null;
        const record = { version: version!, ...job, job: change.job };
        this.#adding++;
        const written = mirror.write(seen, { record, change, body: body ?? null });
        if (!(await written.finally(() => this.#adding--))) return undefined;
        if (!claim) mirror.announce(key);
      }
      const entry = mirror.entries.get(key)!;
      claim?.(entry);
      return entry.status ?? mirror.statuses.of(entry.record!);
    });
  }
}
