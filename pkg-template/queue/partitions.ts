import { ignore } from "../driver/callbacks.js";
import { Alarm } from "./alarm.js";
import { inThisContext } from "./async-context.js";
import { type Answer, askOwner, ownerFrom } from "./login.js";
import { Partition } from "./partition.js";
import type { Setup } from "./setup.js";

/** Past this many, the idle one that was used longest ago is forgotten. Its jobs are in the store. */
const KEPT = 256;
const ASK_AGAIN_MS = 1000;

/** Begins a lasting use of a partition, and gives the function that ends it. `isMove` says that it has left another. */
type Join = (partition: Partition, isMove: boolean) => () => void;

/** Finds the caller's partition. In a page the owners take turns, and on a server they come all at once. */
export class Partitions {
  readonly #setup: Setup;
  readonly #byOwner = new Map<string | null, Partition>();
  /** Calls of `resume` that are waiting to hear whose they are. */
  readonly #resuming = new Set<Promise<void>>();
  #latest: Partition | undefined;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  all(): Partition[] {
    return [...this.#byOwner.values()];
  }

  async ofCaller(): Promise<Partition> {
    const earlier = [...this.#resuming];
    const partition = this.#enter(await askOwner(this.#setup.login.owner));
    // One of them may be this caller's, whose answer has been overtaken.
    if (earlier.length > 0 && partition.isPaused) await Promise.all(earlier);
    return partition;
  }

  /** Ends the caller's pause, and nobody else's. */
  resume(): void {
    const resuming = askOwner(this.#setup.login.owner)
      .then((answer) => {
        const { policy, cache } = this.#enter(answer);
        policy.resume();
        cache.noteAll();
      })
      .catch(this.#setup.report)
      .finally(() => this.#resuming.delete(resuming));
    this.#resuming.add(resuming);
    const owner = this.#ownerNow();
    if (owner !== undefined) this.#byOwner.get(owner)?.policy.resume();
  }

  /** For what cannot wait. With an `owner` that is async or throws, it speaks of the partition that was last used. */
  isPausedNow(): boolean {
    const owner = this.#ownerNow();
    if (owner !== undefined) return this.#byOwner.get(owner)?.isPaused ?? false;
    return this.#resuming.size === 0 && (this.#latest?.isPaused ?? false);
  }

  /** Keeps `join` on the partition of whoever is signed in, as the caller's own async context sees it. */
  follow(join: Join): () => void {
    let joined: { partition: Partition; leave(): void } | undefined;
    let [latest, isFailing, isOver] = [0, false, false];
    const leave = (): void => {
      joined?.partition.followers.delete(askAgain);
      joined?.leave();
    };
    const move = (answer: Answer): void => {
      if (isOver || answer.order < latest) return;
      [latest, isFailing] = [answer.order, false];
      // The old owner's jobs leave the list first, since two owners may use one id.
      joined?.partition.session.note(answer);
      if (joined?.partition.session.owner === answer.owner) return;
      leave();
      const [before, partition] = [this.#latest, this.#enter(answer)];
      partition.followers.add(askAgain);
      joined = { partition, leave: join(partition, joined !== undefined) };
      if (isOver) leave();
      // Another owner has been seen meanwhile, so this answer may be stale.
      else if (before && before !== partition) askAgain();
    };
    const fail = (error: unknown): void => {
      if (isOver) return;
      if (!isFailing) this.#setup.report(error);
      isFailing = true;
      alarm.set(performance.now() + ASK_AGAIN_MS);
      alarm.keepProcessAlive(false);
    };
    const ask = (): void => void askOwner(this.#setup.login.owner).then(move).catch(fail);
    const [askAgain, alarm] = [inThisContext(ask), new Alarm(ask)];
    ask();
    return () => {
      isOver = true;
      alarm.clear();
      leave();
      joined = undefined;
    };
  }

  /** `undefined` if `owner` does not answer at once. */
  #ownerNow(): string | null | undefined {
    try {
      const given = this.#setup.login.owner?.();
      if (typeof given !== "object" || !given) return ownerFrom(given);
      given.then(ignore, ignore);
    } catch {
      // The next use says why.
    }
    return undefined;
  }

  #enter(answer: Answer): Partition {
    const partition = this.#byOwner.get(answer.owner) ?? new Partition(this.#setup, answer.owner);
    if (partition !== this.#latest) {
      // This may be a new login or only another user's request. The followers' own answers will tell.
      this.#latest?.alertFollowers();
      this.#latest = partition;
      this.#byOwner.delete(answer.owner);
      const idle = this.#byOwner.size >= KEPT && this.all().find(({ isIdle }) => isIdle);
      if (idle) this.#byOwner.delete(idle.session.owner);
      this.#byOwner.set(answer.owner, partition);
    }
    partition.session.note(answer);
    return partition;
  }
}
