import { Alarm } from "./alarm.js";
import type { Context } from "./context.js";
import { stored } from "./error.js";
import { Senders } from "./senders.js";
import { take, type Visit } from "./take.js";
import type { DrainResult } from "./types.js";

/** Carries out the schedule's tasks, and keeps the timer for the next. */
export class Worker {
  readonly senders: Senders;
  readonly #context: Context;
  readonly #visits = new Map<Visit, Promise<void>>();
  readonly #drains = new Set<{ readonly horizon: number; done(): void }>();
  readonly #alarm = new Alarm(() => void this.#wake());
  #started = false;
  #nudged = false;
  #reloadAt = 0;
  #failing = false;

  constructor(context: Context) {
    this.#context = context;
    this.senders = new Senders(context);
    context.mirror.onChange = () => this.#nudge();
  }

  start(): void {
    this.#started = true;
    this.#reloadAt = 0;
    void this.#wake();
  }

  async stop(): Promise<void> {
    this.#started = false;
    this.#alarm.clear();
    const drains = [...this.#drains];
    this.#drains.clear();
    for (const visit of this.#visits.keys()) {
      visit.stopped = true;
      visit.entry.round?.stop();
    }
    await Promise.all(this.#visits.values());
    for (const drain of drains) drain.done();
  }

  async drain(): Promise<DrainResult> {
    const { mirror, policy } = this.#context;
    await mirror.sense();
    await mirror.reload();
    await new Promise<void>((done) => {
      this.#drains.add({ horizon: Date.now(), done });
      this.#nudge();
    });
    return policy.outlook();
  }

  /** Gives a job's sender, in whichever tab, a moment to act on a change. If it has died, acts in its place. */
  async settle(key: string): Promise<void> {
    const { mirror, limits } = this.#context;
    if (mirror.entries.get(key)?.status?.state !== "pending") return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const patience = new Promise((resolve) => (timer = setTimeout(resolve, limits.lockWaitMs)));
    await Promise.race([stored(() => mirror.peers.whenUnlocked(key)), patience]).finally(() => clearTimeout(timer));
    const entry = mirror.entries.get(key);
    if (!entry) return;
    const visit = { entry: mirror.pin(entry.id), errand: "chore", stopped: false } as const;
    await take(this.#context, this.senders, visit).finally(() => mirror.unpin(entry));
  }

  async #wake(): Promise<void> {
    const { mirror, options, limits } = this.#context;
    try {
      await mirror.sense();
      if (Date.now() >= this.#reloadAt) {
        await mirror.reload();
        this.#reloadAt = options.store.peers ? Date.now() + limits.reloadMs : Infinity;
      }
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) mirror.report(error);
      this.#failing = true;
    }
    this.#nudge();
  }

  /** Many changes come together, so the schedule is asked once after them. */
  #nudge(): void {
    if (this.#nudged) return;
    this.#nudged = true;
    queueMicrotask(() => {
      this.#nudged = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    const { mirror, policy } = this.#context;
    const horizon = this.#started ? Date.now() : this.#drainHorizon();
    for (let task; (task = policy.nextTask(horizon)); ) {
      const entry = mirror.pin(task.job);
      if (task.kind === "abort") entry.round?.abort();
      else if (task.kind === "answer") this.senders.answer(entry);
      else {
        const visit = { entry: mirror.pin(task.job), errand: task.errand, stopped: false };
        this.#visits.set(visit, this.#run(visit));
      }
      mirror.unpin(entry);
    }
    if (!this.#visits.size) {
      for (const drain of this.#drains) drain.done();
      this.#drains.clear();
    }
    if (this.#started) this.#setAlarm();
  }

  #drainHorizon(): number | undefined {
    return this.#drains.size ? Math.max(...Array.from(this.#drains, ({ horizon }) => horizon)) : undefined;
  }

  #setAlarm(): void {
    const { mirror, policy } = this.#context;
    const { afterMs, keepsProcessAlive } = policy.wake(this.#failing, mirror.foreign > 0);
    this.#alarm.set(performance.now() + afterMs);
    this.#alarm.keepProcessAlive(keepsProcessAlive);
  }

  async #run(visit: Visit): Promise<void> {
    const { mirror, policy } = this.#context;
    const release = await take(this.#context, this.senders, visit).catch((error: unknown) => {
      mirror.report(error);
      return "fault" as const;
    });
    this.#visits.delete(visit);
    policy.release(visit.entry.id, release);
    if (release === "locked") void this.#followHolder(visit);
    else mirror.unpin(visit.entry);
    this.#nudge();
  }

  /** The holder may have finished the job, put it off or died. The record says which. */
  async #followHolder({ entry }: Visit): Promise<void> {
    const { mirror, policy } = this.#context;
    try {
      await stored(() => mirror.peers.whenUnlocked(entry.key));
      await mirror.read(entry.key);
      policy.release(entry.id, "done");
    } catch (error) {
      mirror.report(error);
      policy.release(entry.id, "fault");
    }
    mirror.unpin(entry);
    this.#nudge();
  }
}
