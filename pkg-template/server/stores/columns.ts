// A key's row as the columns of a table, on PostgreSQL and on both kinds of SQLite.

import type { Notes } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { OpenKey, StoredRow } from "../store.js";

/** As a driver gives them: a number may be text or a `BigInt`. */
export type Columns = Record<string, unknown>;

/** What the index of keys that are not settled holds, and its order. A query must say both in these words to use it. */
export const IS_OPEN = "standing IN ('running', 'doubtful')";
export const START = "coalesce(started_at, 0)";

export function rowOf(columns: Columns): StoredRow {
  const { version, standing, fingerprint, token, busy_until, expires_at, started_at, notes, job, content, body } =
    columns;
  return {
    ...({ standing, fingerprint, token, job: job ?? null, content: content ?? null } as StoredRow),
    version: Number(version),
    busy_until: Number(busy_until),
    expires_at: Number(expires_at),
    ...((started_at ?? null) !== null && { started_at: Number(started_at) }),
    notes: JSON.parse((notes as string | null) ?? "{}") as Notes,
    body: body ? new Uint8Array(body as Bytes) : null,
  };
}

export function columnsOf({ notes, started_at, ...row }: StoredRow): Record<string, string | number | Bytes | null> {
  const json = JSON.stringify(notes);
  return { ...row, started_at: started_at ?? null, notes: json === "{}" ? null : json };
}

export function openKeyOf(id: string, stored: StoredRow, now: number): OpenKey {
  return { id, startedAt: stored.started_at ?? 0, stored, now };
}

/** What version 0.2 adds to a SQLite table of keys, whose primary key is `id`. The index comes last. */
export const sqliteUpgrade = (table: string, id: string): string => `ALTER TABLE ${table} ADD COLUMN started_at REAL;
ALTER TABLE ${table} ADD COLUMN job TEXT;
ALTER TABLE ${table} ADD COLUMN notes TEXT;
CREATE INDEX ${table}_open ON ${table} (${START}, ${id}) WHERE ${IS_OPEN};
`;

/** Its parameters are a position's start time twice, its id, and a limit. */
export const sqliteListing = (table: string, id: string): string => `SELECT ${id} AS id, version, standing, fingerprint,
  token, busy_until, expires_at, started_at, job, notes FROM ${table} INDEXED BY ${table}_open
  WHERE ${IS_OPEN} AND ${START} >= ? AND (${START}, ${id}) > (?, ?) ORDER BY ${START}, ${id} LIMIT ?`;

/** The statement that stores `columns`, and its parameters. */
export function sqlitePut(table: string, columns: Columns): [string, ...unknown[]] {
  const names = Object.keys(columns).toSorted();
  const statement = `INSERT OR REPLACE INTO ${table} (${names.join()}) VALUES (${names.map(() => "?").join()})`;
  return [statement, ...names.map((name) => columns[name])];
}
