import { Alarm } from "../driver/alarm.js";
import type { Context } from "./context.js";
import { stored } from "./error.js";
import { Senders } from "./senders.js";
import { type Errand, take } from "./take.js";
import type { DrainResult } from "./types.js";

/** No event tells of a new owner, and a worker may get none for the network, so a queue that waits for one asks. */
const POLL_MS = 1000;
/** A tab can die between a write and the news of it, and a timer stands still while the device sleeps. */
const RELOAD_MS = 30_000;
/** A frozen tab keeps its locks, and `cancel` must not wait on it for ever. */
const SETTLE_MS = 5000;

/** Carries out the schedule's tasks, and keeps the timer for the next. */
export class Worker {
  readonly senders: Senders;
  readonly #context: Context;
  readonly #errands = new Map<Errand, Promise<void>>();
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
    for (const errand of this.#errands.keys()) {
      errand.stopped = true;
      errand.entry.round?.stop();
    }
    await Promise.all(this.#errands.values());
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
    return policy.outlook(false);
  }

  /** Gives a job's sender, in whichever tab, a moment to act on a change. If it has died, acts in its place. */
  async settle(key: string): Promise<void> {
    const { mirror } = this.#context;
    if (mirror.entries.get(key)?.status?.state !== "pending") return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const patience = new Promise((resolve) => (timer = setTimeout(resolve, SETTLE_MS)));
    await Promise.race([stored(() => mirror.peers.whenUnlocked(key)), patience]).finally(() => clearTimeout(timer));
    const entry = mirror.entries.get(key);
    if (!entry) return;
    const errand = { entry: mirror.pin(entry.id), task: "chore", stopped: false } as const;
    await take(this.#context, this.senders, errand).finally(() => mirror.unpin(entry));
  }

  async #wake(): Promise<void> {
    const { mirror } = this.#context;
    try {
      await mirror.sense();
      if (Date.now() >= this.#reloadAt) {
        await mirror.reload();
        this.#reloadAt = this.#context.options.store.peers ? Date.now() + RELOAD_MS : Infinity;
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
    let horizon = this.#started ? Date.now() : -Infinity;
    for (const drain of this.#drains) horizon = Math.max(horizon, drain.horizon);
    for (const [id, task] of policy.tasks(horizon)) {
      const entry = mirror.pin(id);
      if (task === "abort") entry.round?.abort();
      else if (task === "answer") this.senders.answer(entry);
      else {
        const errand = { entry: mirror.pin(id), task, stopped: false };
        this.#errands.set(errand, this.#run(errand));
      }
      mirror.unpin(entry);
    }
    if (!this.#errands.size) {
      for (const drain of this.#drains) drain.done();
      this.#drains.clear();
    }
    if (this.#started) this.#setAlarm();
  }

  #setAlarm(): void {
    const { mirror, policy } = this.#context;
    const { wakeAt = Infinity, pending, paused } = policy.outlook(true);
    const polls = this.#failing || paused || !mirror.online || mirror.foreign > 0;
    const delay = Math.min(wakeAt - Date.now(), polls ? POLL_MS : RELOAD_MS);
    this.#alarm.set(performance.now() + delay);
    this.#alarm.keepProcessAlive(pending > 0 && !paused);
  }

  async #run(errand: Errand): Promise<void> {
    const { mirror, policy } = this.#context;
    const release = await take(this.#context, this.senders, errand).catch((error: unknown) => {
      mirror.report(error);
      return "fault" as const;
    });
    this.#errands.delete(errand);
    policy.release(errand.entry.id, release);
    if (release === "locked") void this.#followHolder(errand);
    else mirror.unpin(errand.entry);
    this.#nudge();
  }

  /** The holder may have finished the job, put it off or died. The record says which. */
  async #followHolder({ entry }: Errand): Promise<void> {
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
