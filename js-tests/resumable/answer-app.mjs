// One process of an app on the database that its argument names. It tells its parent its URL, and of each run.

import { serve } from "@hono/node-server";
import pg from "pg";
import { postgresLedger, sqliteLedger } from "resilient-fetch/server";
import { answerRoute } from "./answer.mjs";

const database = process.argv[2];
const ledger = database.startsWith("postgres:")
  ? postgresLedger(new pg.Pool({ connectionString: database }))
  : sqliteLedger(new (await import("node:sqlite")).DatabaseSync(database));
const options = { leaseMs: Number(process.argv[3]), onRun: () => process.send("run") };

serve({ hostname: "127.0.0.1", port: 0, fetch: (request) => answerRoute(ledger, request, options) }, ({ port }) =>
  process.send(`http://127.0.0.1:${port}`),
);
process.on("disconnect", () => process.exit());
