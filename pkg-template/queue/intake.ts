import type { Context } from "./context.js";
import type { Entry } from "./entries.js";
import { QueueError } from "./error.js";
import type { Answer } from "./login.js";
import { advance, keyOf, type StoredRecord } from "./record.js";
import type { Captured, Draft } from "./request.js";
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

  /** `reading` is the request, and whom the client's own `owner` named if that is not the queue's. */
  add(draft: Draft, reading: Promise<[Captured, Answer | undefined]>, onStored?: OnStored): Promise<QueuedStatus> {
    const { cache, session } = this.#context;
    const { marks, preview } = draft;
    const { slot } = marks;
    const store = async (): Promise<QueuedStatus> => {
      const [{ request, body }, { owner: caller } = session] = await reading;
      const record = { jobId: preview.plan.jobId, owner: session.owner, ...marks, request, history: [] };
      await cache.load();
      // A `send` goes at once, so it must know of the earlier jobs that it may not overtake.
      if (onStored) await cache.catchUp();
      return cache.inSlot(record, async () => {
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

  /** `null` if the queue is full. */
  #insert({ draft: { preview, marks }, record, body, caller, onStored }: Arrival): Promise<QueuedStatus | null> {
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
        const status = cache.statuses.unstored(admission.status, preview, marks);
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
