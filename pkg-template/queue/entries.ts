import type { QueueError } from "./error.js";
import type { StoredRecord } from "./record.js";
import type { QueuedStatus } from "./types.js";

/** What one queue knows about one key of its store. */
export interface Entry {
  /** The job's number in the policy's schedule. */
  readonly id: number;
  readonly key: string;
  text?: string | undefined;
  record?: StoredRecord | undefined;
  /** Why there is `text` but no `record`. */
  fault?: QueueError | undefined;
  /** Only for a job of the present owner. */
  status?: QueuedStatus | undefined;
  /** When `status` last changed, as a count of changes. */
  shownAt?: number;
  round?: { abort(): void; stop(): void } | undefined;
  /** Work that needs the entry to stay, though its job may be gone. */
  pins: number;
  /** When it was last read on its own, as a count of reads. */
  readAt: number;
}

/** Entries by key and by number. A number is used again only once nothing refers to it. */
export class Entries {
  readonly #byKey = new Map<string, Entry>();
  readonly #byId: (Entry | undefined)[] = [];
  readonly #freeIds: number[] = [];
  #pinsOnAll = 0;

  get(key: string): Entry | undefined {
    return this.#byKey.get(key);
  }

  all(): Entry[] {
    return [...this.#byKey.values()];
  }

  getOrAdd(key: string): Entry {
    let entry = this.#byKey.get(key);
    if (!entry) {
      entry = { id: this.#freeIds.pop() ?? this.#byId.length, key, pins: 0, readAt: 0 };
      this.#byId[entry.id] = entry;
      this.#byKey.set(key, entry);
    }
    return entry;
  }

  pin(id: number): Entry {
    const entry = this.#byId[id]!;
    entry.pins++;
    return entry;
  }

  unpin(entry: Entry): void {
    entry.pins--;
    this.#dropIfGone(entry);
  }

  async pinAllDuring(work: () => Promise<void>): Promise<void> {
    this.#pinsOnAll++;
    try {
      await work();
    } finally {
      this.#pinsOnAll--;
      for (const entry of this.#byKey.values()) this.#dropIfGone(entry);
    }
  }

  #dropIfGone(entry: Entry): void {
    if (entry.text !== undefined || entry.pins || this.#pinsOnAll || !this.#byKey.delete(entry.key)) return;
    this.#byId[entry.id] = undefined;
    this.#freeIds.push(entry.id);
  }
}
