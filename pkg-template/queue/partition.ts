import { JobCache } from "./cache.js";
import type { Context } from "./context.js";
import { Intake } from "./intake.js";
import type { Policy } from "./policy.js";
import { Session } from "./session.js";
import type { Setup } from "./setup.js";
import { Watch } from "./watch.js";
import { Worker } from "./worker.js";

/**
 * One owner's share of a queue, with its own schedule, limits and pause. Only that owner's calls set it to work, so an
 * `owner` or `headers` that reads `AsyncLocalStorage` finds that owner there.
 */
export class Partition {
  readonly policy: Policy;
  readonly session: Session;
  readonly cache: JobCache;
  readonly intake: Intake;
  readonly worker: Worker;
  readonly watch: Watch;
  /** Each has a `start` or `subscribe` that is following this owner ask who is signed in now. */
  readonly followers: Set<() => void> = new Set();

  constructor(shared: Setup, owner: string | null) {
    const setup = { ...shared, policy: shared.newPolicy() };
    this.policy = setup.policy;
    this.session = new Session(setup, owner, () => {
      this.cache.noteAll();
      if (!this.session.isPresent) this.alertFollowers();
    });
    this.cache = new JobCache(setup, this.session);
    const context: Context = { ...setup, session: this.session, cache: this.cache };
    this.intake = new Intake(context);
    this.worker = new Worker(context);
    this.watch = new Watch(context);
  }

  get isIdle(): boolean {
    return !this.watch.isKept && this.worker.isIdle;
  }

  get isPaused(): boolean {
    return this.policy.drainResult().paused;
  }

  alertFollowers(): void {
    for (const askAgain of this.followers) askAgain();
  }

  unpause(): void {
    const wasPaused = this.isPaused;
    this.policy.resume();
    if (wasPaused) this.cache.noteAll();
  }
}
