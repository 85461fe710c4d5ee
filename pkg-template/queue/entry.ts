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
  round?: { abort(): void; stop(): void } | undefined;
  /** Work that needs the entry to stay, though its job may be gone. */
  pins: number;
  /** When it was last read on its own, as a count of reads. */
  readAt: number;
}
