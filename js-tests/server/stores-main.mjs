// Runs the conformance cases on the PostgreSQL at the given URL, or else on the host's node:sqlite, and prints what failed.

import { DatabaseSync } from "node:sqlite";
import pg from "pg";
import { postgresLedger, sqliteLedger } from "resilient-fetch/server";
import { failuresOf, poolTools, sqliteTools } from "./conformance.mjs";

const connectionString = process.argv[2];
const db = connectionString ? new pg.Pool({ connectionString }) : new DatabaseSync(":memory:");
const [ledger, sql] = connectionString
  ? [postgresLedger(db), await poolTools(db)]
  : [sqliteLedger(db), sqliteTools(db)];
console.log(JSON.stringify(await failuresOf(ledger, sql)));
await db.end?.();
