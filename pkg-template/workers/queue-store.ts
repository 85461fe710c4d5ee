import { callerMistake } from "../core/mistake.js";
import { concat } from "../driver/body.js";
import type { DrainResult, QueueStore, StoredJob, StoreWrite } from "../queue.js";
import { decide } from "../server/core.js";
import { type ObjectState, type SqlValue, wakeBy } from "./platform.js";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS recovery_jobs_v1 (key TEXT PRIMARY KEY, record TEXT NOT NULL, slot TEXT);
  CREATE INDEX IF NOT EXISTS recovery_jobs_v1_by_slot ON recovery_jobs_v1 (slot);
  CREATE TABLE IF NOT EXISTS recovery_bodies_v1 (key TEXT, part INTEGER, bytes BLOB, PRIMARY KEY (key, part))`;

/** A row holds 2 MB, so a body is stored in parts. */
const PART_BYTES = 1_048_576;

/**
 * Keeps a `RecoveryQueue` in a SQLite Durable Object, given its constructor's first argument. Each write also sets the
 * object's alarm, so no stored job is left without one; answer it with `drainOnAlarm`.
 */
export function durableObjectStore(state: ObjectState): QueueStore {
  if (!state?.storage?.sql) throw callerMistake("durableObjectStore takes the state of a SQLite Durable Object");
  const { storage } = state;
  const query = <Row>(text: string, ...bindings: SqlValue[]): Row[] =>
    storage.sql.exec(text, ...bindings).toArray() as Row[];
  const recordOf = (key: string): string | undefined =>
    query<StoredJob>("SELECT record FROM recovery_jobs_v1 WHERE key = ?", key)[0]?.record;

  function write(key: string, next: StoreWrite | undefined): void {
    if (next) query("INSERT OR REPLACE INTO recovery_jobs_v1 VALUES (?, ?, ?)", key, next.record, next.slot ?? null);
    else query("DELETE FROM recovery_jobs_v1 WHERE key = ?", key);
    const body = next ? next.body : null;
    if (body !== undefined) query("DELETE FROM recovery_bodies_v1 WHERE key = ?", key);
    if (!body) return;
    // An empty body has one part too, which tells it from none.
    for (let start = 0; start === 0 || start < body.length; start += PART_BYTES) {
      const { buffer } = new Uint8Array(body.subarray(start, start + PART_BYTES));
      query("INSERT INTO recovery_bodies_v1 VALUES (?, ?, ?)", key, start / PART_BYTES, buffer);
    }
  }

  query(SCHEMA);
  return {
    get: async (key) => recordOf(key),
    list: async (slot) =>
      slot === undefined
        ? query("SELECT key, record FROM recovery_jobs_v1")
        : query("SELECT key, record FROM recovery_jobs_v1 WHERE slot = ?", slot),
    async body(key) {
      const parts = query<{ bytes: ArrayBuffer }>(
        "SELECT bytes FROM recovery_bodies_v1 WHERE key = ? ORDER BY part",
        key,
      );
      return parts.length ? concat(parts.map(({ bytes }) => new Uint8Array(bytes))) : undefined;
    },
    async swap(key, expected, next) {
      if (recordOf(key) !== expected) return false;
      storage.transactionSync(() => write(key, next));
      // In the same turn as the write, so that both are committed together.
      await Promise.all([next && storage.setAlarm(Date.now()), storage.sync()]);
      return true;
    },
  };
}

/** The whole of a Durable Object's `alarm()`: works on the jobs that are due, and sets the alarm for the next. */
export async function drainOnAlarm(state: ObjectState, queue: { drain(): Promise<DrainResult> }): Promise<void> {
  const { wakeAt } = await queue.drain().catch((error: unknown) => {
    console.error(error);
    return { wakeAt: decide((policy) => policy.nextDrainAfterFault(Date.now())) };
  });
  if (wakeAt !== undefined) await wakeBy(state, wakeAt);
}
