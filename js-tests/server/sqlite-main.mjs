// Runs the conformance cases on the host's node:sqlite, and prints the result.

import { DatabaseSync } from "node:sqlite";
import { sqliteLedger } from "resilient-fetch/server";
import { casesFor, runAll, sqliteTools } from "./conformance.mjs";

const db = new DatabaseSync(":memory:");
console.log(JSON.stringify(await runAll(casesFor(sqliteLedger(db), sqliteTools(db)))));
