import { ignore } from "../driver/callbacks.js";
import type { Context } from "./context.js";
import type { Entry } from "./entries.js";
import { QueueError, stored } from "./error.js";
import { askOwner } from "./login.js";
import { advance, keyOf, slotKeyOf, type StoredRecord } from "./record.js";
import { capture, type Draft } from "./request.js";
import { Serial } from "./serial.js";
import type { QueuedStatus } from "./types.js";

/** A job on its way to the store. */
interface Arrival {
  readonly draft: Draft;
  readonly record: Omit<StoredRecord, "version" | "job">;
  readonly body: Uint8Array | undefined;
  /** Whom the client takes to be calling: its own `owner` if it has one, else the job's. */
  readonly caller: string | undefined;
  readonly onStored: OnStored | undefined;
}

/** Is given a job the moment that it is stored, and takes over announcing it. */
type OnStored = (entry: Entry) => void;

/** Stores new jobs. */
export class Intake {
  readonly #context: Context;
  readonly #perSlot = new Serial();
  /** Jobs that are on their way to the store. */
  #adding = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  add(draft: Draft, onStored?: OnStored): Promise<QueuedStatus> {
    const { cache, session, limits, link, login } = this.#context;
    const { slot, preview } = draft;
    const clientOwner = link.options.owner;
    // These are read now: by the time that the job's turn comes, another user may have signed in.
    const askingOwner = session.update();
    const askingCaller = clientOwner && clientOwner !== login.owner ? askOwner(clientOwner) : askingOwner;
    const reading = Promise.all([askingOwner, askingCaller, capture(draft, limits)]);
    reading.catch(ignore);
    const store = async (): Promise<QueuedStatus> => {
      const [owner, caller, { request, body }] = await reading;
      const record = { jobId: preview.plan.jobId, owner, slot, request, history: [] };
      await cache.load();
      return this.#inSlot(record, async () => {
        const insert = (): Promise<QueuedStatus | null> =>
          this.#insert({ draft, record, body, caller: caller || undefined, onStored });
        // Other tabs may have finished jobs that this one still counts.
        const status = (await insert()) ?? (await cache.reload().then(insert));
        if (!status) throw new QueueError("queue_full", "the queue already holds its maxJobs of unfinished jobs");
        return status;
      });
    };
    return slot === undefined ? store() : this.#perSlot.run(slot, store);
  }

  /** A slot is locked while a job joins it, so that all tabs agree on which is the newest. */
  async #inSlot(job: Arrival["record"], insert: () => Promise<QueuedStatus>): Promise<QueuedStatus> {
    if (job.slot === undefined) return insert();
    const { cache, report } = this.#context;
    const name = `slot${slotKeyOf(job)}`;
    let unlock: (() => void) | undefined;
    while (!(unlock = await stored(() => cache.peers.tryLock(name)))) {
      await stored(() => cache.peers.whenUnlocked(name));
    }
    try {
      await cache.reconcileSlot(job);
      const status = await insert();
      // The job is safe by now, and its first round does this again.
      await cache.reconcileSlot(job).catch(report);
      return status;
    } finally {
      unlock();
    }
  }

  /** `null` if the queue is full. */
  #insert({ draft: { preview, slot }, record, body, caller, onStored }: Arrival): Promise<QueuedStatus | null> {
    const { cache, policy } = this.#context;
    const key = keyOf(record.owner, record.jobId);
    const { fingerprint } = record.request;
    return cache.edit(key, async (seen) => {
      if (seen.fault) throw seen.fault;
      const admission = policy.admit({
        plan: preview.plan,
        fingerprint,
        earlier: preview.recall(body, caller),
        resumed: preview.call.options.resume ?? false,
        existing: seen.record && { job: seen.record.job, fingerprint: seen.record.request.fingerprint },
        adding: this.#adding,
      });
      if (admission.kind === "full") return null;
      if (admission.kind === "conflict") {
        const status = cache.statuses.unstored(admission.status, preview, slot);
        cache.statuses.tellGiveUp(status);
        return status;
      }
      if (admission.kind === "store") {
        const { change } = admission;
        const next = { record: { version: change.version, ...record, job: change.job }, change, body: body ?? null };
        this.#adding++;
        if (!(await cache.write(seen, next).finally(() => this.#adding--))) return undefined;
      } else if (admission.change) {
        const { change } = admission;
        if (!(await cache.write(seen, { record: advance(seen.record!, change, []), change }))) return undefined;
      }
      if (admission.change && !onStored) cache.announce(key);
      const entry = cache.entries.get(key)!;
      onStored?.(entry);
      return entry.status ?? cache.statuses.of(entry.record!);
    });
  }
}
