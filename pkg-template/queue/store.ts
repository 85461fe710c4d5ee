/** One job as a store holds it. The store never looks inside `record`. */
export interface StoredJob {
  /** Well-formed text with no control characters. */
  readonly key: string;
  readonly record: string;
}

export interface StoreWrite {
  readonly record: string;
  /** What `list(slot)` finds the job by, until the next write. */
  readonly slot?: string | undefined;
  /** Bytes replace the body, `null` deletes it, and `undefined` leaves it as it is. */
  readonly body?: Uint8Array | null | undefined;
}

/** Where a queue keeps its jobs. A method that cannot do its work rejects with the cause, and changes nothing. */
export interface QueueStore {
  /** The record under `key`. */
  get(key: string): Promise<string | undefined>;
  /** Every job, or those last written with `slot`, in any order. */
  list(slot?: string): Promise<StoredJob[]>;
  body(key: string): Promise<Uint8Array | undefined>;
  /**
   * In one atomic step: if the record under `key` is `expected` (`undefined` for none), writes `next`, or deletes the
   * job and its body for `undefined`. Resolves with whether it did, and only once that would survive a crash.
   */
  swap(key: string, expected: string | undefined, next: StoreWrite | undefined): Promise<boolean>;
  /** Needed only where other tabs or processes open the same data. Without it, queues meet through the store object. */
  readonly peers?: Peers;
}

/** How the queues that share a store keep out of each other's way. A lock must end when its holder dies. */
export interface Peers {
  /** Resolves with the function that unlocks `key`, or with `undefined` if it is locked. */
  tryLock(key: string): Promise<(() => void) | undefined>;
  /** Resolves once the present holder of `key`, if any, has let go. */
  whenUnlocked(key: string): Promise<void>;
  /** Tells every listener, in this process too, that the job under `key` has changed. `sender` is passed on. */
  announce(key: string, sender: string): void;
  /** Returns the function that stops listening. */
  listen(listener: (key: string, sender: string) => void): () => void;
  /** How many announcements there have been. Without it, a queue that was not listening reads every job again. */
  announced?(): number;
}
