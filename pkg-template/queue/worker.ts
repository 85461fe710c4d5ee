import { attempt } from "../driver/callbacks.js";
import { probe } from "../driver/probe.js";
import { Alarm } from "./alarm.js";
import type { Context } from "./context.js";
import type { Entry } from "./entries.js";
import { stored } from "./error.js";
import { Waiters } from "./waiters.js";
import { take, type Claim } from "./claim.js";
import type { DrainResult } from "./types.js";

/** Carries out the schedule's tasks, and keeps the timer for the next. */
export class Worker {
  readonly waiters: Waiters;
  readonly #context: Context;
  readonly #claims = new Map<Claim, Promise<void>>();
  readonly #drains = new Set<{ readonly horizon: number; done(): void }>();
  readonly #alarm = new Alarm(() => void this.#wake());
  #started = false;
  #willDispatch = false;
  #probes = 0;
  #reloadAt = 0;
  #failing = false;

  constructor(context: Context) {
    this.#context = context;
    this.waiters = new Waiters(context);
    context.cache.onChange = () => this.#dispatchSoon();
  }

  get isStarted(): boolean {
    return this.#started;
  }

  get isIdle(): boolean {
    return !this.#claims.size;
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
    for (const claim of this.#claims.keys()) {
      claim.stopped = true;
      claim.entry.round?.stop();
    }
    await Promise.all(this.#claims.values());
    for (const drain of drains) drain.done();
  }

  async drain(): Promise<DrainResult> {
    const { cache, policy } = this.#context;
    await cache.reload();
    await new Promise<void>((done) => {
      this.#drains.add({ horizon: Date.now(), done });
      this.#dispatchSoon();
    });
    return policy.drainResult();
  }

  /** Gives a job's sender, in whichever tab, a moment to act on a change. If it has died, acts in its place. */
  async settle(key: string): Promise<void> {
    const { cache, limits } = this.#context;
    if (cache.entries.get(key)?.status?.state !== "pending") return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const timeout = new Promise((resolve) => (timer = setTimeout(resolve, limits.lockWaitMs)));
    await Promise.race([stored(() => cache.peers.whenUnlocked(key)), timeout]).finally(() => clearTimeout(timer));
    const entry = cache.entries.get(key);
    if (!entry) return;
    const claim = { entry: cache.entries.pin(entry.id), purpose: "maintenance", stopped: false } as const;
    await take(this.#context, this.waiters, claim).finally(() => cache.entries.unpin(entry));
  }

  async #wake(): Promise<void> {
    const { cache, session, options, limits, report } = this.#context;
    try {
      await session.isSignedIn();
      if (Date.now() >= this.#reloadAt) {
        await cache.reload();
        this.#reloadAt = options.store.peers ? Date.now() + limits.reloadMs : Infinity;
      }
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) report(error);
      this.#failing = true;
    }
    this.#dispatchSoon();
  }

  /** Many changes come together, so the schedule is asked once after them. */
  #dispatchSoon(): void {
    if (this.#willDispatch) return;
    this.#willDispatch = true;
    queueMicrotask(() => {
      this.#willDispatch = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    const { cache, policy } = this.#context;
    const horizon = this.#started ? Date.now() : this.#drainHorizon();
    for (let task; (task = policy.nextTask(horizon));) {
      const entry = cache.entries.pin(task.job);
      if (task.kind === "abort") entry.round?.abort();
      else if (task.kind === "answer") this.waiters.answer(entry);
      else if (task.kind === "probe") void this.#probe(cache.entries.pin(task.job));
      else {
        const claim = { entry: cache.entries.pin(task.job), purpose: task.purpose, stopped: false };
        this.#claims.set(claim, this.#run(claim));
      }
      cache.entries.unpin(entry);
    }
    if (!this.#claims.size && !this.#probes) {
      for (const drain of this.#drains) drain.done();
      this.#drains.clear();
    }
    if (this.#started) this.#setAlarm();
  }

  #drainHorizon(): number | undefined {
    return this.#drains.size ? Math.max(...Array.from(this.#drains, ({ horizon }) => horizon)) : undefined;
  }

  #setAlarm(): void {
    const { policy, cache } = this.#context;
    const { afterMs, keepsProcessAlive } = policy.wake(this.#failing || cache.hasSeenOthers);
    this.#alarm.set(performance.now() + afterMs);
    this.#alarm.keepProcessAlive(keepsProcessAlive);
  }

  async #probe(entry: Entry): Promise<void> {
    const { cache, link, limits, policy } = this.#context;
    this.#probes++;
    const wasAnswered = await attempt(async () => {
      const { origin } = new URL(link.preview(entry.record!.request.url, { jobId: entry.record!.jobId }).plan.url);
      await probe(origin, link.options, AbortSignal.timeout(limits.probeMs));
      return true;
    });
    this.#probes--;
    policy.probed(entry.id, wasAnswered ?? false);
    cache.entries.unpin(entry);
    if (wasAnswered) cache.noteAll();
    this.#dispatchSoon();
  }

  async #run(claim: Claim): Promise<void> {
    const { cache, policy, report } = this.#context;
    const release = await take(this.#context, this.waiters, claim).catch((error: unknown) => {
      report(error);
      return "fault" as const;
    });
    this.#claims.delete(claim);
    policy.release(claim.entry.id, release);
    if (release === "locked") void this.#followHolder(claim);
    else cache.entries.unpin(claim.entry);
    this.#dispatchSoon();
  }

  /** The holder may have finished the job, put it off or died. The record says which. */
  async #followHolder({ entry }: Claim): Promise<void> {
    const { cache, policy, report } = this.#context;
    try {
      await stored(() => cache.peers.whenUnlocked(entry.key));
      await cache.read(entry.key);
      policy.release(entry.id, "done");
    } catch (error) {
      report(error);
      policy.release(entry.id, "fault");
    }
    cache.entries.unpin(entry);
    this.#dispatchSoon();
  }
}
