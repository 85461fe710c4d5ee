import { ignore, notify } from "../driver/callbacks.js";
import type { Context } from "./context.js";
import type { Entry } from "./entry.js";
import { QueueError, stored } from "./error.js";
import { askOwner } from "./login.js";
import { keyOf, type StoredRecord } from "./record.js";
import { capture, type Draft } from "./request.js";
import { Serial } from "./serial.js";
import { asOutcome } from "./statuses.js";
import type { QueuedStatus } from "./types.js";

/** A job on its way to the store. */
interface Arrival {
  readonly draft: Draft;
  readonly record: Omit<StoredRecord, "version" | "job">;
  readonly body: Uint8Array | undefined;
  /** Whom the client takes to be calling. It may have an `owner` of its own, or none. */
  readonly caller: string | undefined;
  readonly claim: Claim | undefined;
}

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
    const { mirror, limits, link, login } = this.#context;
    const { slot, preview } = draft;
    // These are read now: by the time that the job's turn comes, another user may have signed in.
    const sensing = mirror.sense();
    const calling = login.owner === link.options.owner ? sensing : askOwner(link.options.owner);
    const reading = Promise.all([sensing, calling, capture(draft, limits)]);
    reading.catch(ignore);
    const store = async (): Promise<QueuedStatus> => {
      const [owner, caller, { request, body }] = await reading;
      const record = { jobId: preview.plan.jobId, owner, slot, request, history: [] };
      await mirror.load();
      return this.#inSlot(record, async () => {
        const insert = (): Promise<QueuedStatus | null> =>
          this.#insert({ draft, record, body, caller: caller ?? undefined, claim });
        // Other tabs may have finished jobs that this one still counts.
        const status = (await insert()) ?? (await mirror.reload().then(insert));
        if (!status) throw new QueueError("queue_full", "the queue already holds its maxJobs of unfinished jobs");
        return status;
      });
    };
    return slot === undefined ? store() : this.#perSlot.run(slot, store);
  }

  /** A slot is locked while a job joins it, so that all tabs agree on which is the newest. */
  async #inSlot(job: Arrival["record"], insert: () => Promise<QueuedStatus>): Promise<QueuedStatus> {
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
  #insert({ draft: { preview, slot }, record, body, caller, claim }: Arrival): Promise<QueuedStatus | null> {
    const { mirror, policy, options, link } = this.#context;
    const key = keyOf(record.owner, record.jobId);
    const { fingerprint } = record.request;
    return mirror.edit(key, async (seen) => {
      if (seen.fault) throw seen.fault;
      const admission = policy.admit({
        plan: preview.plan,
        earlier: preview.recall(fingerprint, caller),
        resumed: preview.call.options.resume ?? false,
        stored: seen.record?.job,
        isSameRequest: seen.record?.request.fingerprint === fingerprint,
        adding: this.#adding,
      });
      if (admission.kind === "full") return null;
      if (admission.kind === "conflict") {
        const status = mirror.statuses.unstored(admission.status, preview, slot);
        notify(options.onGiveUp ?? link.options.onGiveUp, asOutcome(status));
        return status;
      }
      if (admission.kind === "store") {
        const { change } = admission;
        const next = { record: { version: change.version, ...record, job: change.job }, change, body: body ?? null };
        this.#adding++;
        if (!(await mirror.write(seen, next).finally(() => this.#adding--))) return undefined;
        if (!claim) mirror.announce(key);
      }
      const entry = mirror.entries.get(key)!;
      claim?.(entry);
      return entry.status ?? mirror.statuses.of(entry.record!);
    });
  }
}
