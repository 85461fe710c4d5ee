import { callerMistake } from "../core/mistake.js";
import { linkOf } from "../driver/client-link.js";
import type { Step } from "../generated/queue.js";
import type { Outcome } from "../types/status.js";
import { Alarm } from "./alarm.js";
import type { Context } from "./context.js";
import { Intake } from "./intake.js";
import { loginOf } from "./login.js";
import { Mirror } from "./mirror.js";
import { createPolicy } from "./policy.js";
import { keyOf } from "./record.js";
import { draft } from "./request.js";
import { asOutcome } from "./statuses.js";
import type { DrainResult, JobList, QueuedStatus, QueueInit, QueueOptions } from "./types.js";
import { Watch } from "./watch.js";
import { Worker } from "./worker.js";

function createContext(given: QueueOptions): Context {
  if (typeof given !== "object" || !given) throw callerMistake("options must be an object");
  const options = { ...given };
  const { client, store, ...settings } = options;
  const link = linkOf(client, 'option "client"');
  if (!(["get", "list", "body", "swap"] as const).every((name) => typeof store?.[name] === "function")) {
    throw callerMistake('option "store" must be a queue store, such as indexedDbStore("outbox") or memoryStore()');
  }
  const login = loginOf(options, link.options);
  const policy = createPolicy({ ...settings, owner: login.owner }, link.options.credentialNames);
  const setup = { options, link, login, policy, limits: policy.limits() };
  return { ...setup, mirror: new Mirror(setup) };
}

/** Stores requests and sends them later, across reloads, crashes and tabs, with no blind repeat. */
export class RecoveryQueue implements JobList {
  readonly #context: Context;
  readonly #intake: Intake;
  readonly #worker: Worker;
  readonly #watch: Watch;
  #unwatch: (() => void) | undefined;

  /** Touches no store, timer or network. Nothing is sent in the background before `start` or `drain`. */
  constructor(options: QueueOptions) {
    this.#context = createContext(options);
    this.#intake = new Intake(this.#context);
    this.#worker = new Worker(this.#context);
    this.#watch = new Watch(this.#context.mirror);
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
    const { mirror, policy } = this.#context;
    const deadline = performance.now() + job.preview.plan.deadlineMs;
    const unwatch = this.#watch.keep();
    return new Promise<Outcome>((resolve, reject) => {
      const late = new Alarm(() => resolve(asOutcome(mirror.statuses.unstored(policy.notYetStored(), job.preview, job.slot))));
      late.set(deadline);
      this.#intake
        .add(job, (entry) => resolve(this.#worker.senders.wait(entry, deadline)))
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
    const { mirror } = this.#context;
    this.#unpause();
    mirror.sense().catch(mirror.report);
  };

  /** A 401 has paused this queue. */
  get paused(): boolean {
    return this.#context.policy.outlook().paused;
  }

  readonly get = async (jobId: string): Promise<QueuedStatus | undefined> =>
    (await this.#context.mirror.read(await this.#keyOf(jobId))).status;

  /** The present owner's jobs, oldest first. */
  readonly list = async (): Promise<QueuedStatus[]> => {
    const { mirror } = this.#context;
    await mirror.reload();
    await mirror.sense();
    const listed = [...mirror.entries.values()].filter(({ status }) => status);
    return listed.toSorted((a, b) => a.record!.job.order - b.record!.job.order).map(({ status }) => status!);
  };

  /** Calls `listener` for each change to a listed job, whichever tab made it. Returns the function that stops. */
  readonly subscribe = (listener: (status: QueuedStatus) => void): (() => void) => {
    if (typeof listener !== "function") throw callerMistake("the listener must be a function");
    const { subscribers } = this.#context.mirror.statuses;
    const [subscriber, unwatch] = [{ listener }, this.#watch.keep()];
    subscribers.add(subscriber);
    return () => {
      subscribers.delete(subscriber);
      unwatch();
    };
  };

  /** Ends a pending job: `cancelled`, or `unknown` for a write that may have been applied. */
  readonly cancel = async (jobId: string): Promise<QueuedStatus | undefined> => {
    const { mirror } = this.#context;
    const key = await this.#keyOf(jobId);
    await mirror.apply(key, "cancel");
    await this.#worker.settle(key);
    return (await mirror.read(key)).status;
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
    const { mirror } = this.#context;
    const key = await this.#keyOf(jobId);
    await mirror.load();
    await mirror.tidySlot((await mirror.read(key)).record ?? { owner: null, slot: undefined });
    const status = await this.#apply(key, { retry: { force } });
    this.#unpause();
    return status;
  };

  /** Deletes a finished job, or a record that cannot be read. Its id is then free. */
  readonly dismiss = async (jobId: string): Promise<void> => {
    const { mirror } = this.#context;
    const key = await this.#keyOf(jobId);
    await mirror.edit(key, async (seen) => !seen.fault || (await mirror.write(seen)) || undefined);
    await this.#apply(key, "dismiss");
  };

  async #apply(key: string, step: Step): Promise<QueuedStatus | undefined> {
    await this.#context.mirror.apply(key, step);
    return this.#context.mirror.entries.get(key)?.status;
  }

  async #keyOf(jobId: string): Promise<string> {
    if (typeof jobId !== "string") throw callerMistake("jobId must be a string");
    return keyOf(await this.#context.mirror.sense(), jobId);
  }

  #unpause(): void {
    const wasPaused = this.paused;
    this.#context.policy.resume();
    if (wasPaused) this.#context.mirror.showAll();
  }
}
