// The stored form of a job, as JSON. src/policy/queue/stored.rs says whether one is whole.

import type { HeaderMap } from "../driver/headers.js";
import type { Change, StoredJob } from "../generated/queue.js";
import type { ResilientInit } from "../types/options.js";
import type { AttemptRecord } from "../types/status.js";

export interface StoredResponse {
  readonly status: number;
  readonly headers: HeaderMap;
  readonly bodyBytes: number;
}

export interface StoredRequest {
  /** Relative only if it goes to the client's `endpoints`. */
  readonly url: string;
  readonly method: string;
  readonly headers: HeaderMap;
  readonly options: ResilientInit;
  readonly fingerprint: string;
  readonly bodyBytes: number | undefined;
}

/** The options that are the queue's own. */
export interface Marks {
  readonly slot: string | undefined;
  readonly group?: string | null | undefined;
  readonly label?: unknown;
}

export interface StoredRecord extends Marks {
  readonly version: number;
  readonly jobId: string;
  readonly owner: string | null;
  readonly request: StoredRequest;
  /** With `keepResponses`. The stored body is then this response's. */
  readonly response?: StoredResponse;
  /** The policy's part. */
  readonly job: StoredJob;
  readonly history: readonly AttemptRecord[];
}

/** Job ids and slots belong to their owner, so two users never meet. */
export function keyOf(owner: string | null, name: string): string {
  return JSON.stringify([owner, name]);
}

/** Whether `key` is one that `keyOf` gives for some owner other than this one. */
export function isAnothersKey(key: string, owner: string | null): boolean {
  return !key.startsWith(`[${JSON.stringify(owner)},`) && /^\[(null|".*"),".*"\]$/s.test(key);
}

export function slotKeyOf({ owner, slot }: Pick<StoredRecord, "owner" | "slot">): string | undefined {
  return slot === undefined ? undefined : keyOf(owner, slot);
}

export function parseRecord(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** An option of `Infinity` would be written as `null`. */
export function printRecord(record: StoredRecord): string {
  return JSON.stringify(record, (_, value) => (value === Infinity ? Number.MAX_VALUE : value));
}

/** A later record of an attempt replaces the earlier. */
export function advance(record: StoredRecord, change: Change, attempts: readonly AttemptRecord[]): StoredRecord {
  const byNumber = new Map([...record.history, ...attempts].map((attempt) => [attempt.attempt, attempt]));
  const { first, last } = change.history;
  const history = [...byNumber.values()].filter(({ attempt }) => attempt >= first && attempt <= last);
  return { ...record, job: change.job, history: history.toSorted((a, b) => a.attempt - b.attempt) };
}
