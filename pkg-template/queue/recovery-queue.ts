import { callerMistake } from "../core/mistake.js";
import { ignore, notify } from "../driver/callbacks.js";
import type { Outcome } from "../types/status.js";
import { Alarm } from "./alarm.js";
import type { Entry } from "./entries.js";
import { askOwner } from "./login.js";
import type { Partition } from "./partition.js";
import { Partitions } from "./partitions.js";
import { keyOf } from "./record.js";
import { capture, type Draft, draft } from "./request.js";
import { readKept } from "./responses.js";
import { Serial } from "./serial.js";
import { type Setup, setUp } from "./setup.js";
import { asOutcome, changesShown, Statuses } from "./statuses.js";
import type { DrainResult, JobList, QueuedStatus, QueueInit, QueueOptions } from "./types.js";

/** Stores requests and sends them later, across reloads, crashes and tabs, with no blind repeat. */
export class RecoveryQueue implements JobList {
  readonly #setup: Setup;
  readonly #partitions: Partitions;
  readonly #perSlot = new Serial();
  /** Each ends one `start`. */
  readonly #starts = new Set<() => void>();

  /** Touches no store, timer or network. Nothing is sent in the background before `start` or `drain`. */
  constructor(options: QueueOptions) {
    this.#setup = setUp(options);
    this.#partitions = new Partitions(this.#setup);
  }

  /**
   * Resolves once the job is safely stored, and rejects with the cause if it is not. For an id that is already stored
   * it resolves with that job's status, or with `failed` and `key_conflict` if the request is another.
   */
  readonly add = async (input: string | URL | Request, init?: QueueInit): Promise<QueuedStatus> =>
    this.#add(draft(this.#setup, input, init), this.#partitions.ofCaller());

  /** Stores the job and tries it at once, started or not. The outcome is `pending` if the job stays queued. */
  readonly send = async (input: string | URL | Request, init?: QueueInit): Promise<Outcome> => {
    const job = draft(this.#setup, input, init);
    const deadline = performance.now() + job.preview.plan.deadlineMs;
    const asking = this.#partitions.ofCaller();
    const watching = asking.then(({ watch }) => watch.keep());
    watching.catch(ignore);
    return new Promise<Outcome>((resolve, reject) => {
      const late = new Alarm(() => {
        const bare = this.#setup.policy.notYetStored();
        resolve(asOutcome(new Statuses(this.#setup).unstored(bare, job.preview, job.marks)));
      });
      late.set(deadline);
      this.#add(job, asking, ({ worker }, entry) => resolve(worker.waiters.wait(entry, deadline)))
        .then((status) => resolve(asOutcome(status)), reject)
        .finally(() => late.clear());
    }).finally(() => void watching.then((unwatch) => unwatch(), ignore));
  };

  /** Sends the caller's jobs as they fall due, until `stop`. It also resumes a paused queue. */
  readonly start = (): void => {
    const unfollow = this.#partitions.follow((partition) => {
      const { worker, watch } = partition;
      const wasStarted = worker.isStarted;
      partition.unpause();
      worker.start();
      if (wasStarted) {
        this.#starts.delete(unfollow);
        unfollow();
        return ignore;
      }
      const unwatch = watch.keep();
      return () => {
        unwatch();
        void worker.stop();
      };
    });
    this.#starts.add(unfollow);
  };

  /** Starts no more requests, for any owner. Resolves once those in flight have ended, and their results are stored. */
  readonly stop = async (): Promise<void> => {
    for (const unfollow of this.#starts) unfollow();
    this.#starts.clear();
    await Promise.all(this.#partitions.all().map(({ worker }) => worker.stop()));
  };

  /** Gives one round to each of the caller's jobs that is due, and says when to come back. For alarms and `sync` events. */
  readonly drain = async (): Promise<DrainResult> => {
    const { watch, worker } = await this.#partitions.ofCaller();
    const unwatch = watch.keep();
    return worker.drain().finally(unwatch);
  };

  /** Call it when the login has changed: it ends the pause after a 401, and asks for the owner again. */
  readonly resume = (): void => this.#partitions.resume();

  /** Whether a 401 has paused the caller's jobs. */
  readonly isPaused = async (): Promise<boolean> => (await this.#partitions.ofCaller()).isPaused;

  /** `isPaused`, at once. It cannot wait for an async `owner`, and is then of the owner who last used the queue. */
  get paused(): boolean {
    return this.#partitions.isPausedNow();
  }

  readonly get = async (jobId: string): Promise<QueuedStatus | undefined> => {
    const [{ cache }, key] = await this.#find(jobId);
    return (await cache.read(key)).status;
  };

  /** With `keepResponses`, a fresh copy of the response of a job that has succeeded. */
  readonly response = async (jobId: string): Promise<Response | undefined> => {
    const [{ cache }, key] = await this.#find(jobId);
    return readKept(this.#setup.options.store, key, () => cache.read(key));
  };

  /** The present owner's jobs, oldest first. */
  readonly list = async (): Promise<QueuedStatus[]> => {
    const { cache, session } = await this.#partitions.ofCaller();
    await cache.reload();
    // Another user may have signed in while the store was read.
    if (!(await session.isSignedIn())) return [];
    const listed = cache.entries.all().filter(({ status }) => status);
    return listed.toSorted((a, b) => a.record!.job.order - b.record!.job.order).map(({ status }) => status!);
  };

  /** Calls `listener` for each change to a listed job, whichever tab made it. Returns the function that stops. */
  readonly subscribe = (listener: (status: QueuedStatus) => void): (() => void) => {
    if (typeof listener !== "function") throw callerMistake("the listener must be a function");
    const [subscriber, since] = [{ listener }, changesShown()];
    return this.#partitions.follow(({ cache, watch }, isMove) => {
      const unwatch = watch.keep();
      cache.statuses.subscribers.add(subscriber);
      // What it missed: the new owner's jobs, or the changes while `owner` was being asked.
      for (const { status, shownAt } of cache.entries.all()) {
        if (!status || !(isMove || shownAt! > since)) continue;
        notify(listener, status, this.#setup.link.blame(status.jobId, "subscribe"));
      }
      if (isMove) cache.reload().catch(this.#setup.report);
      return () => {
        cache.statuses.subscribers.delete(subscriber);
        unwatch();
      };
    });
  };

  /** Ends a pending job: `cancelled`, or `unknown` for a write that may have been applied. */
  readonly cancel = async (jobId: string): Promise<QueuedStatus | undefined> => {
    const [{ cache, worker }, key] = await this.#find(jobId);
    await cache.apply(key, "cancel");
    await worker.settle(key);
    return (await cache.read(key)).status;
  };

  /**
   * Queues a `failed` or `unknown` job again, or cuts a pending one's backoff short. An `unknown` write may have been
   * applied, so this rejects for one unless `force` is `true`.
   */
  readonly retry = async (jobId: string, options?: { force?: boolean }): Promise<QueuedStatus | undefined> => {
    const { force = false, ...others } = options ?? {};
    const [unknown] = Object.keys(others);
    if (unknown) throw callerMistake(`option "${unknown}" is unknown; retry takes only force`);
    if (typeof force !== "boolean") throw callerMistake('option "force" must be true or false');
    const [partition, key] = await this.#find(jobId);
    const { cache } = partition;
    await cache.load();
    const { record } = await cache.read(key);
    if (record) await cache.inSlot(record, () => cache.apply(key, { retry: { force } }));
    const status = cache.entries.get(key)?.status;
    partition.unpause();
    return status;
  };

  /** Deletes a finished job, or a record that cannot be read. Its id is then free. */
  readonly dismiss = async (jobId: string): Promise<void> => {
    const [{ cache }, key] = await this.#find(jobId);
    await cache.edit(key, async (seen) => !seen.fault || (await cache.write(seen)) || undefined);
    await cache.apply(key, "dismiss");
  };

  async #add(
    job: Draft,
    asking: Promise<Partition>,
    onStored?: (partition: Partition, entry: Entry) => void,
  ): Promise<QueuedStatus> {
    const { link, login, limits } = this.#setup;
    const clientOwner = link.options.owner;
    // These are read now: by the time that the job's turn comes, another user may have signed in.
    const askingCaller = clientOwner && clientOwner !== login.owner ? askOwner(clientOwner) : undefined;
    const reading = Promise.all([capture(job, limits), askingCaller]);
    for (const begun of [asking, reading]) begun.catch(ignore);
    // A slot's jobs keep the order of their calls, whatever the order of `owner`'s answers.
    const partition = await (job.marks.slot === undefined ? asking : this.#perSlot.run(job.marks.slot, () => asking));
    return partition.intake.add(job, reading, onStored && ((entry) => onStored(partition, entry)));
  }

  async #find(jobId: string): Promise<[Partition, key: string]> {
    if (typeof jobId !== "string") throw callerMistake("jobId must be a string");
    const partition = await this.#partitions.ofCaller();
    return [partition, keyOf(partition.session.owner, jobId)];
  }
}
