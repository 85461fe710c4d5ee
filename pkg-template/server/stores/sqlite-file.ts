// What `sqliteLedger` is given: a connection, or a file to open.

import { callerMistake } from "../../core/mistake.js";
import { builtin } from "./builtin.js";
import type { SqliteDatabase } from "./sqlite-connection.js";

/** The usual parts of node:sqlite's `DatabaseSync`. */
export interface OpenedDatabase {
  exec(sql: string): void;
  prepare(sql: string): {
    all(...values: unknown[]): Record<string, unknown>[];
    get(...values: unknown[]): Record<string, unknown> | undefined;
    run(...values: unknown[]): { changes: number | bigint; lastInsertRowid: number | bigint };
  };
}

const USAGE = "sqliteLedger takes a DatabaseSync of node:sqlite, or a file's path";

export function openFile(path: string | URL): SqliteDatabase {
  // An unset variable would otherwise give a temporary database, and a connection string a file of that name.
  if (path === "" || /^(?!file:)\w{2,}:\/\//i.test(`${path}`)) throw callerMistake(USAGE);
  const sqlite = builtin<{ DatabaseSync: new (path: string | URL) => SqliteDatabase }>("node:sqlite");
  if (!sqlite) throw callerMistake("sqliteLedger needs node:sqlite to open a file, and this runtime lacks it");
  return new sqlite.DatabaseSync(path);
}

export function checkedDatabase(database: SqliteDatabase): SqliteDatabase {
  if (typeof database?.prepare !== "function" || typeof database.exec !== "function") throw callerMistake(USAGE);
  if ("batch" in database) throw callerMistake(`${USAGE}; for a D1 binding, use d1Ledger`);
  return database;
}
