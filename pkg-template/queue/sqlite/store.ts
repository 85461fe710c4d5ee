import { callerMistake } from "../../core/mistake.js";
import type { QueueStore, StoredJob, StoreWrite } from "../store.js";
import { Connection, whenFree } from "./connection.js";
import { sqlitePeers } from "./peers.js";

// These names are part of the stored format.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS resilient_fetch_jobs (key TEXT PRIMARY KEY, record TEXT NOT NULL, slot TEXT);
  CREATE INDEX IF NOT EXISTS resilient_fetch_jobs_by_slot ON resilient_fetch_jobs (slot) WHERE slot IS NOT NULL;
  CREATE TABLE IF NOT EXISTS resilient_fetch_job_bodies (key TEXT PRIMARY KEY, bytes BLOB)`;

/** Keeps jobs in the SQLite file at `path`, which several processes of one machine may share. It opens at first use. */
export function sqliteStore(path: string | URL): QueueStore {
  // SQLite takes these for a database that ends with its connection.
  if (!(path instanceof URL) && (typeof path !== "string" || /^(:memory:)?$/.test(path))) {
    throw callerMistake("sqliteStore needs the path of a file; for none, use memoryStore()");
  }
  let connection: Connection | undefined;
  const use = <Result>(work: (sql: Connection) => Result): Promise<Result> =>
    whenFree(() => work((connection ??= Connection.toQueue(path, "durable", SCHEMA))));

  return {
    get: (key) => use((sql) => recordOf(sql, key)),
    list: (slot) =>
      use((sql) =>
        slot === undefined
          ? sql.query("SELECT key, record FROM resilient_fetch_jobs")
          : sql.query("SELECT key, record FROM resilient_fetch_jobs WHERE slot = ?", slot),
      ),
    body: (key) =>
      use((sql) => {
        const [row] = sql.query<{ bytes: Uint8Array | null }>(
          "SELECT bytes FROM resilient_fetch_job_bodies WHERE key = ?",
          key,
        );
        // Some runtimes bind no bytes as null.
        return row && (row.bytes ?? new Uint8Array());
      }),
    swap: (key, expected, next) =>
      use((sql) =>
        sql.transact(() => {
          const matches = recordOf(sql, key) === expected;
          if (matches) write(sql, key, next);
          return matches;
        }),
      ),
    peers: sqlitePeers(path),
  };
}

function recordOf(sql: Connection, key: string): string | undefined {
  return sql.query<StoredJob>("SELECT record FROM resilient_fetch_jobs WHERE key = ?", key)[0]?.record;
}

function write(sql: Connection, key: string, next: StoreWrite | undefined): void {
  const upsert = `INSERT INTO resilient_fetch_jobs VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET record = excluded.record, slot = excluded.slot`;
  if (next) sql.query(upsert, key, next.record, next.slot ?? null);
  else sql.query("DELETE FROM resilient_fetch_jobs WHERE key = ?", key);
  const body = next ? next.body : null;
  if (body) sql.query("INSERT OR REPLACE INTO resilient_fetch_job_bodies VALUES (?, ?)", key, body);
  else if (body === null) sql.query("DELETE FROM resilient_fetch_job_bodies WHERE key = ?", key);
}
