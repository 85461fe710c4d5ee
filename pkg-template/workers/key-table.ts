// The table of keys in a `JobLedger`. In the index object, each row is a pointer to a key in doubt.

import {
  type Columns,
  columnsOf,
  IS_OPEN,
  openKeyOf,
  rowOf,
  sqliteListing,
  sqlitePut,
  sqliteUpgrade,
} from "../server/stores/columns.js";
import type { OpenKey, StoredRow } from "../server/store.js";
import type { Pointer, Query } from "../server/stores/durable-object.js";
import type { ObjectState, SqlValue } from "./platform.js";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS ledger (
    key TEXT PRIMARY KEY, version INTEGER NOT NULL, standing TEXT NOT NULL, fingerprint TEXT NOT NULL,
    token TEXT NOT NULL, busy_until REAL NOT NULL, expires_at REAL NOT NULL, content TEXT, body BLOB
  );
  CREATE INDEX IF NOT EXISTS ledger_by_expiry ON ledger (expires_at)`;

const SWEEP = "DELETE FROM ledger WHERE key IN (SELECT key FROM ledger WHERE expires_at <= ? LIMIT ?)";
/** Only a key that knows its object's name can be pointed to. */
const NAMED = `FROM ledger INDEXED BY ledger_open WHERE ${IS_OPEN} AND job IS NOT NULL`;
const LAPSED = `SELECT (job ->> 'object') || '.' || key AS id, started_at AS startedAt, expires_at AS expiresAt
  ${NAMED} AND busy_until BETWEEN ? AND ?`;

export function runSql<Result>({ storage }: ObjectState, query: string, ...values: unknown[]): Result[] {
  const bindings = values.map((value) => (value instanceof Uint8Array ? value.buffer : value) as SqlValue);
  return storage.sql.exec(query, ...bindings).toArray() as Result[];
}

export class KeyTable {
  readonly #state: ObjectState;
  /** A look-up alone must not leave a database behind. */
  #isReady = false;

  constructor(state: ObjectState) {
    this.#state = state;
  }

  /** A table of version 0.1 is upgraded when it is found. */
  exists(): boolean {
    if (this.#isReady) return true;
    const has = (name: string): boolean => this.#query("SELECT 1 FROM sqlite_master WHERE name = ?", name).length > 0;
    if (!has("ledger")) return false;
    if (!has("ledger_open")) this.#state.storage.transactionSync(() => this.#query(sqliteUpgrade("ledger", "key")));
    return (this.#isReady = true);
  }

  /** For when the object's database has been deleted. */
  reset(): void {
    this.#isReady = false;
  }

  get(key: string): StoredRow | undefined {
    const [columns] = this.exists() ? this.#query<Columns>("SELECT * FROM ledger WHERE key = ?", key) : [];
    return columns && rowOf(columns);
  }

  put(key: string, row: StoredRow): void {
    if (!this.exists()) this.#query(`${SCHEMA}; ${sqliteUpgrade("ledger", "key")}`);
    this.#query(...sqlitePut("ledger", { ...columnsOf(row), key }));
  }

  delete(key: string): void {
    this.#query("DELETE FROM ledger WHERE key = ?", key);
  }

  sweep(now: number, batch: number): void {
    this.#query(SWEEP, now, batch);
  }

  /** The keys that fell into doubt between two times. */
  lapsed(since: number, now: number): Pointer[] {
    return this.exists() ? this.#query<Pointer>(LAPSED, since, now) : [];
  }

  /** When the next key will, unless its run is heard from. */
  nextLapse(now: number): number | undefined {
    const query = `SELECT min(busy_until) AS at ${NAMED} AND busy_until > ?`;
    return (this.exists() && this.#query<{ at: number | null }>(query, now)[0]!.at) || undefined;
  }

  answer(query: Query, now: number): OpenKey[] {
    if (query.kind === "add") for (const pointer of query.pointers) this.put(pointer.id, rowFor(pointer));
    if (!this.exists()) return [];
    if (query.kind === "drop") {
      for (const { id, startedAt } of query.pointers) if (this.get(id)?.started_at === startedAt) this.delete(id);
    }
    if (query.kind === "keys") {
      const rows = query.keys.map((key) => [key, this.get(key)] as const);
      return rows.flatMap(([key, row]) => (row ? [openKeyOf(key, { ...row, content: null, body: null }, now)] : []));
    }
    if (query.kind !== "page") return [];
    const { startedAt, id } = query.after;
    const rows = this.#query<Columns>(sqliteListing("ledger", "key"), startedAt, startedAt, id, query.limit);
    return rows.map((row) => openKeyOf(row["id"] as string, rowOf(row), now));
  }

  #query<Result>(query: string, ...values: unknown[]): Result[] {
    return runSql(this.#state, query, ...values);
  }
}

function rowFor({ startedAt, expiresAt }: Pointer): StoredRow {
  const times = { busy_until: 0, started_at: startedAt, expires_at: expiresAt };
  return rowOf({ ...times, version: 1, standing: "doubtful", fingerprint: "", token: "" });
}
