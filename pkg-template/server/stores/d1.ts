// A ledger on Cloudflare D1, where a batch of statements is one transaction and one round trip.

import { callerMistake } from "../../core/mistake.js";
import type { Ledger } from "../store.js";
import { fromBase64, toBase64 } from "./binary.js";
import { ledgerOn } from "./custom.js";
import type { LedgerStore, ListedRecord } from "./ledger-store.js";
import { NOW } from "./sqlite-sql.js";

/** The parts of a D1 binding in use, so that the package needs no types of Cloudflare's. */
export interface D1Binding {
  prepare(sql: string): { bind(...values: unknown[]): unknown };
  batch(statements: never[]): Promise<{ results: unknown[] }[]>;
}

/** The tables that `d1Ledger` makes at first use, for a team that runs its own migrations. */
export const D1_SCHEMA = `CREATE TABLE IF NOT EXISTS resilient_fetch_records (
  id TEXT PRIMARY KEY,
  value TEXT NOT NULL,
  expires_at REAL NOT NULL,
  listed_as TEXT
);
CREATE INDEX IF NOT EXISTS resilient_fetch_records_by_expiry ON resilient_fetch_records (expires_at);
CREATE INDEX IF NOT EXISTS resilient_fetch_records_listed ON resilient_fetch_records (listed_as) WHERE listed_as IS NOT NULL;
CREATE TABLE IF NOT EXISTS resilient_fetch_chunks (
  id TEXT NOT NULL,
  number INTEGER NOT NULL,
  part INTEGER NOT NULL,
  base64 TEXT NOT NULL,
  PRIMARY KEY (id, number, part)
);
`;

const READ = "SELECT value FROM resilient_fetch_records WHERE id = ?1";
const READ_CHUNKS = `SELECT base64 FROM resilient_fetch_chunks WHERE id = ?1 AND number IN
  (SELECT number FROM resilient_fetch_chunks WHERE id = ?1 AND number > ?2 AND part = 0 ORDER BY number LIMIT ?3)
  ORDER BY number, part`;
const LIST = `SELECT listed_as AS listedAs, value FROM resilient_fetch_records WHERE listed_as > ?1
  ORDER BY listed_as LIMIT ?2`;

// A batch cannot stop halfway, so each change carries the condition, and the record's own comes last.
const AS_EXPECTED = `(${READ}) IS ?2`;
const CLEAR = `DELETE FROM resilient_fetch_chunks WHERE id = ?1 AND ${AS_EXPECTED}`;
const ADD = `INSERT INTO resilient_fetch_chunks SELECT ?1, ?3, ?4, ?5 WHERE ${AS_EXPECTED}`;
const PUT = `INSERT OR REPLACE INTO resilient_fetch_records SELECT ?1, ?3, ?4, ?5 WHERE ${AS_EXPECTED} RETURNING id`;
const REMOVE = "DELETE FROM resilient_fetch_records WHERE id = ?1 AND value = ?2 RETURNING id";

/** Each new record deletes a few that have expired. The time is a parameter, so that both statements mean the same ones. */
const EXPIRED = "SELECT id FROM resilient_fetch_records WHERE expires_at <= ?1 ORDER BY expires_at, rowid LIMIT 20";
/** The Worker's clock may be ahead of the database's. */
const SWEEP_MARGIN_MS = 60_000;
const SWEEP = [
  `DELETE FROM resilient_fetch_chunks WHERE id IN (${EXPIRED})`,
  `DELETE FROM resilient_fetch_records WHERE id IN (${EXPIRED})`,
];

/** A row holds 2 MB. The binding carries a BLOB as a JSON list of numbers, which is why bytes go as base64. */
const PART_BYTES = 1 << 20;

type Statement = [sql: string, ...values: unknown[]];

const ledgers = new WeakMap<object, Ledger<never>>();

/** A ledger in a D1 database. It does no I/O until it is used, and has no transactions. */
export function d1Ledger(database: D1Binding): Ledger<never> {
  if (typeof database?.prepare !== "function" || typeof database.batch !== "function") {
    throw callerMistake("d1Ledger takes a D1 binding");
  }
  if (!ledgers.has(database)) ledgers.set(database, { ...ledgerOn(d1Store(database), "D1"), pace: "sparing" });
  return ledgers.get(database)!;
}

function d1Store(database: D1Binding): LedgerStore {
  const batch = (statements: Statement[]) =>
    database.batch(statements.map(([sql, ...values]) => database.prepare(sql).bind(...values)) as never[]);

  /** Gives the time, and the rows of each statement. */
  async function run(...given: Statement[]): Promise<{ now: number; rows: unknown[][] }> {
    const statements: Statement[] = [[NOW], ...given];
    const [clock, ...results] = await batch(statements).catch(async (error: unknown) => {
      if (!`${(error as Error | undefined)?.message}`.includes("no such table")) throw error;
      await batch(
        D1_SCHEMA.split(";\n")
          .filter(Boolean)
          .map((sql) => [sql]),
      );
      return batch(statements);
    });
    return { now: (clock!.results[0] as { now: number }).now, rows: results.map(({ results: rows }) => rows) };
  }

  async function change(...statements: Statement[]): Promise<{ now: number; written: boolean }> {
    const { now, rows } = await run(...statements);
    return { now, written: rows.at(-1)!.length > 0 };
  }

  return {
    async read(id, { after, limit }) {
      const { now, rows } = await run([READ, id], [READ_CHUNKS, id, after, limit]);
      const [records, parts] = rows as [{ value: string }[], { base64: string }[]];
      return { now, value: records[0]?.value, chunks: parts.map(({ base64 }) => fromBase64(base64)) };
    },
    write(id, expected, { value, expiresAt, listedAs, clear, chunk }) {
      const condition = [id, expected ?? null];
      const statements: Statement[] = expected ? [] : SWEEP.map((sql) => [sql, Date.now() - SWEEP_MARGIN_MS]);
      if (clear) statements.push([CLEAR, ...condition]);
      for (let start = 0; start < (chunk?.bytes.length ?? 0); start += PART_BYTES) {
        const part = toBase64(chunk!.bytes.subarray(start, start + PART_BYTES));
        statements.push([ADD, ...condition, chunk!.number, start / PART_BYTES, part]);
      }
      return change(...statements, [PUT, ...condition, value, expiresAt, listedAs ?? null]);
    },
    remove: (id, expected) => change([CLEAR, id, expected], [REMOVE, id, expected]),
    async list(after, limit) {
      const { now, rows } = await run([LIST, after, limit]);
      return { now, records: rows[0] as ListedRecord[] };
    },
  };
}
