// Runs the conformance cases on the host's node:sqlite, and prints the result.

import { DatabaseSync } from "node:sqlite";
import { sqliteLedger } from "resilient-fetch/server";
import { runAll } from "../server/conformance.mjs";
import { casesFor } from "./conformance.mjs";

console.log(JSON.stringify(await runAll(casesFor(sqliteLedger(new DatabaseSync(":memory:"))))));
