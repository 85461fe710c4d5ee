import { type Blame, notify } from "./driver/callbacks.js";
import type { JobStore, Status } from "./types/status.js";

/** A job that nobody watches keeps its status until at least this many others have reported. */
const KEPT = 1000;

interface Watch {
  status: Status | undefined;
  readonly listeners: Set<{ readonly listener: (status: Status) => void }>;
}

/** A status that is made only if someone asks for it. */
export interface LazyStatus {
  readonly status: Status;
}

/** The latest status of each job, for `client.job()`. */
export class Board {
  // Two generations: dropping the older one whole is cheaper than evicting one status at a time.
  #recent = new Map<string, LazyStatus>();
  #older = new Map<string, LazyStatus>();
  readonly #watches = new Map<string, Watch>();
  readonly #blameFor: (jobId: string) => Blame | undefined;

  constructor(blameFor: (jobId: string) => Blame | undefined) {
    this.#blameFor = blameFor;
  }

  post(status: Status): void {
    this.postLazily(status.jobId, { status });
  }

  postLazily(jobId: string, latest: LazyStatus): void {
    this.#keep(jobId, latest);
    const watch = this.#watches.get(jobId);
    if (!watch) return;
    const status = (watch.status = latest.status);
    for (const { listener } of Array.from(watch.listeners)) notify(listener, status, this.#blameFor(jobId));
  }

  store(jobId: string): JobStore {
    const getSnapshot = (): Status | undefined =>
      this.#watches.get(jobId)?.status ?? (this.#recent.get(jobId) ?? this.#older.get(jobId))?.status;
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
          if (watch.status) this.#keep(jobId, { status: watch.status });
        };
      },
    };
  }

  #keep(jobId: string, latest: LazyStatus): void {
    if (this.#recent.size >= KEPT) [this.#older, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(jobId, latest);
  }
}
