import { callerMistake } from "../core/mistake.js";
import type { Step } from "../generated/queue.js";
import type { Outcome } from "../types/status.js";
import { Alarm } from "./alarm.js";
import { type Context, createContext } from "./context.js";
import { Intake } from "./intake.js";
import { keyOf } from "./record.js";
import { draft } from "./request.js";
import { setUp } from "./setup.js";
import { asOutcome } from "./statuses.js";
import type { DrainResult, JobList, QueuedStatus, QueueInit, QueueOptions } from "./types.js";
import { Watch } from "./watch.js";
import { Worker } from "./worker.js";

/** Stores requests and sends them later, across reloads, crashes and tabs, with no blind repeat. */
export class RecoveryQueue implements JobList {
  readonly #context: Context;
  readonly #intake: Intake;
  readonly #worker: Worker;
  readonly #watch: Watch;
  #unwatch: (() => void) | undefined;

  /** Touches no store, timer or network. Nothing is sent in the background before `start` or `drain`. */
  constructor(options: QueueOptions) {
    this.#context = createContext(setUp(options));
    this.#intake = new Intake(this.#context);
    this.#worker = new Worker(this.#context);
    this.#watch = new Watch(this.#context);
  }

  /**
   * Resolves once the job is safely stored, and rejects with the cause if it is not. For an id that is already stored
   * it resolves with that job's status, or with `failed` and `key_conflict` if the request is another.
   */
  readonly add = async (input: string | URL | Request, init?: QueueInit): Promise<QueuedStatus> =>
    this.#intake.add(draft(this.#context, input, init));

  /** Stores the job and tries it at once, started or not. The outcome is `pending` if the job stays queued. */
  readonly send = async (input: string | URL | Request, init?: QueueInit): Promise<Outcome> => {
    const job = draft(this.#context, input, init);
    const { cache, policy } = this.#context;
    const deadline = performance.now() + job.preview.plan.deadlineMs;
    const unwatch = this.#watch.keep();
    return new Promise<Outcome>((resolve, reject) => {
      const late = new Alarm(() =>
        resolve(asOutcome(cache.statuses.unstored(policy.notYetStored(), job.preview, job.slot))),
      );
      late.set(deadline);
      this.#intake
        .add(job, (entry) => resolve(this.#worker.waiters.wait(entry, deadline)))
        .then((status) => resolve(asOutcome(status)), reject)
        .finally(() => late.clear());
    }).finally(unwatch);
  };

  /** Sends jobs as they fall due, until `stop`. It also resumes a paused queue. */
  readonly start = (): void => {
    this.#unwatch ??= this.#watch.keep();
    this.#unpause();
    this.#worker.start();
  };

  /** Starts no more requests. Resolves once those in flight have ended, and their results are stored. */
  readonly stop = (): Promise<void> => {
    this.#unwatch?.();
    this.#unwatch = undefined;
    return this.#worker.stop();
  };

  /** Gives one round to each job that is due, and says when to come back. For alarms and `sync` events. */
  readonly drain = (): Promise<DrainResult> => {
    const unwatch = this.#watch.keep();
    return this.#worker.drain().finally(unwatch);
  };

  /** Call it when the login has changed: it ends the pause after a 401, and asks for the owner again. */
  readonly resume = (): void => {
    const { session, report } = this.#context;
    this.#unpause();
    session.update().catch(report);
  };

  /** A 401 has paused this queue. */
  get paused(): boolean {
    return this.#context.policy.drainResult().paused;
  }

  readonly get = async (jobId: string): Promise<QueuedStatus | undefined> =>
    (await this.#context.cache.read(await this.#keyOf(jobId))).status;

  /** The present owner's jobs, oldest first. */
  readonly list = async (): Promise<QueuedStatus[]> => {
    const { cache, session } = this.#context;
    await cache.reload();
    await session.update();
    const listed = cache.entries.all().filter(({ status }) => status);
    return listed.toSorted((a, b) => a.record!.job.order - b.record!.job.order).map(({ status }) => status!);
  };

  /** Calls `listener` for each change to a listed job, whichever tab made it. Returns the function that stops. */
  readonly subscribe = (listener: (status: QueuedStatus) => void): (() => void) => {
    if (typeof listener !== "function") throw callerMistake("the listener must be a function");
    const { subscribers } = this.#context.cache.statuses;
    const [subscriber, unwatch] = [{ listener }, this.#watch.keep()];
    subscribers.add(subscriber);
    return () => {
      subscribers.delete(subscriber);
      unwatch();
    };
  };

  /** Ends a pending job: `cancelled`, or `unknown` for a write that may have been applied. */
  readonly cancel = async (jobId: string): Promise<QueuedStatus | undefined> => {
    const { cache } = this.#context;
    const key = await this.#keyOf(jobId);
    await cache.apply(key, "cancel");
    await this.#worker.settle(key);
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
    const { cache } = this.#context;
    const key = await this.#keyOf(jobId);
    await cache.load();
    const { record } = await cache.read(key);
    if (record) await cache.reconcileSlot(record);
    const status = await this.#apply(key, { retry: { force } });
    this.#unpause();
    return status;
  };

  /** Deletes a finished job, or a record that cannot be read. Its id is then free. */
  readonly dismiss = async (jobId: string): Promise<void> => {
    const { cache } = this.#context;
    const key = await this.#keyOf(jobId);
    await cache.edit(key, async (seen) => !seen.fault || (await cache.write(seen)) || undefined);
    await this.#apply(key, "dismiss");
  };

  async #apply(key: string, step: Step): Promise<QueuedStatus | undefined> {
    await this.#context.cache.apply(key, step);
    return this.#context.cache.entries.get(key)?.status;
  }

  async #keyOf(jobId: string): Promise<string> {
    if (typeof jobId !== "string") throw callerMistake("jobId must be a string");
    return keyOf(await this.#context.session.update(), jobId);
  }

  #unpause(): void {
    const wasPaused = this.paused;
    this.#context.policy.resume();
    if (wasPaused) this.#context.cache.noteAll();
  }
}
