// Every statement that the ledger runs on SQLite.

import { sqliteListing, sqliteUpgrade } from "./columns.js";
import { STREAM_TABLES } from "./stream-rows.js";

export const TABLE = "resilient_fetch_ledger";

/** The tables that `sqliteLedger` makes at first use, for a team that runs its own migrations. See `SQLITE_UPGRADE`. */
export const SQLITE_SCHEMA: string = `CREATE TABLE IF NOT EXISTS resilient_fetch_ledger (
  id TEXT PRIMARY KEY,
  version INTEGER NOT NULL,
  standing TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  token TEXT NOT NULL,
  busy_until REAL NOT NULL,
  expires_at REAL NOT NULL,
  content TEXT,
  body BLOB
);
CREATE INDEX IF NOT EXISTS resilient_fetch_ledger_by_expiry ON resilient_fetch_ledger (expires_at);
CREATE TABLE IF NOT EXISTS resilient_fetch_writer (
  one INTEGER PRIMARY KEY CHECK (one = 1),
  id TEXT NOT NULL,
  token TEXT NOT NULL
);
${STREAM_TABLES}`;

/** What is run once after `SQLITE_SCHEMA`, in a new database or one of version 0.1. */
export const SQLITE_UPGRADE: string = /* @__PURE__ */ sqliteUpgrade(TABLE, "id");

/** Gives a row for the last thing that each of the two makes. */
export const FIND_SCHEMA = `SELECT name FROM sqlite_master WHERE name IN ('resilient_fetch_events', '${TABLE}_open')`;
export const NOW = "SELECT round((julianday('now') - 2440587.5) * 86400000) AS now";
export const CHANGES = "SELECT total_changes() AS changes";
export const READ = "SELECT * FROM resilient_fetch_ledger WHERE id = ?";
export const LIST_OPEN: string = /* @__PURE__ */ sqliteListing(TABLE, "id");
export const DELETE = "DELETE FROM resilient_fetch_ledger WHERE id = ?";
export const SWEEP = `DELETE FROM resilient_fetch_ledger WHERE rowid IN
  (SELECT rowid FROM resilient_fetch_ledger WHERE expires_at <= ? ORDER BY expires_at LIMIT ?)`;

// Another process can see that the file is locked, but not for which key. So a transaction first commits its name.
export const READ_WRITER = "SELECT token FROM resilient_fetch_writer WHERE id = ?";
export const PUT_WRITER = "INSERT OR REPLACE INTO resilient_fetch_writer (one, id, token) VALUES (1, ?, ?)";
export const DELETE_WRITER = "DELETE FROM resilient_fetch_writer WHERE token = ?";
