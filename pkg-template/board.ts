import { type Blame, notify } from "./driver/callbacks.js";
import type { JobStore, Status } from "./types/status.js";

/** A job that nobody watches keeps its status until at least this many others have reported. */
const KEPT = 1000;

interface Watch {
  status: Status | undefined;
  readonly listeners: Set<{ readonly listener: (status: Status) => void }>;
}

/** The latest status of each job, for `client.job()`. */
export class Board {
  // Two generations: dropping the older one whole is cheaper than evicting one status at a time.
  #recent = new Map<string, Status>();
  #older = new Map<string, Status>();
  readonly #watches = new Map<string, Watch>();
  readonly #blameFor: (jobId: string) => Blame | undefined;

  constructor(blameFor: (jobId: string) => Blame | undefined) {
    this.#blameFor = blameFor;
  }

  post(status: Status): void {
    this.#keep(status);
    const watch = this.#watches.get(status.jobId);
    if (!watch) return;
    watch.status = status;
    for (const { listener } of Array.from(watch.listeners)) notify(listener, status, this.#blameFor(status.jobId));
  }

  store(jobId: string): JobStore {
    const getSnapshot = (): Status | undefined =>
      this.#watches.get(jobId)?.status ?? this.#recent.get(jobId) ?? this.#older.get(jobId);
    return {
      getSnapshot,
      subscribe: (listener) => {
        const watch: Watch = this.#watches.get(jobId) ?? { status: getSnapshot(), listeners: new Set() };
        const entry = { listener };
        this.#watches.set(jobId, watch);
        watch.listeners.add(entry);
        return () => {
          if (!watch.listeners.delete(entry) || watch.listeners.size) return;
          this.#watches.delete(jobId);
          if (watch.status) this.#keep(watch.status);
        };
      },
    };
  }

  #keep(status: Status): void {
    if (this.#recent.size >= KEPT) [this.#older, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(status.jobId, status);
  }
}
