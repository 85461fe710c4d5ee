// The stored form of a job, as JSON. src/policy/queue/record.rs says whether one is whole.

import { callerMistake } from "../core/bridge.js";
import type { HeaderMap } from "../driver/protocol.js";
import type { ResilientInit } from "../types/options.js";
import type { AttemptRecord } from "../types/status.js";
import type { Owner } from "./types.js";

const HISTORY_KEPT = 20;

export interface StoredRequest {
  /** Relative only if it goes to the client's `endpoints`. */
  readonly url: string;
  readonly method: string;
  readonly headers: HeaderMap;
  readonly options: ResilientInit;
  readonly fingerprint: string;
  readonly bodyBytes: number | undefined;
}

/** The policy's part. The driver only carries it, and reads these two fields. */
export interface JobState {
  readonly order: number;
  readonly attempts: number;
}

export interface StoredRecord {
  readonly version: number;
  readonly jobId: string;
  readonly owner: string | null;
  readonly slot: string | undefined;
  readonly request: StoredRequest;
  readonly job: JobState;
  readonly history: readonly AttemptRecord[];
}

export function ownerName(owner: Owner): string | null {
  if (owner === undefined || owner === null) return null;
  if (typeof owner === "string" || typeof owner === "number") return `${owner}`;
  throw callerMistake('option "owner" must give a string, a number, null or undefined');
}

/** Job ids and slots belong to their owner, so two users never meet. */
export function keyOf(owner: string | null, name: string): string {
  return JSON.stringify([owner, name]);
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

/** A later record of an attempt replaces the earlier, and one that never left is dropped. */
export function advance(record: StoredRecord, job: JobState, attempts: readonly AttemptRecord[]): StoredRecord {
  const byNumber = new Map([...record.history, ...attempts].map((attempt) => [attempt.attempt, attempt]));
  const history = [...byNumber.values()].filter(({ attempt }) => attempt <= job.attempts);
  return { ...record, job, history: history.toSorted((a, b) => a.attempt - b.attempt).slice(-HISTORY_KEPT) };
}
