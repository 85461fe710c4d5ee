// Does `admin`'s list slow down as finished keys pile up? Each ledger has 100 keys in doubt.

import { DatabaseSync } from "node:sqlite";
import pg from "pg";
import { admin, idempotent, postgresLedger, SQLITE_SCHEMA, sqliteLedger } from "resilient-fetch/server";
import { temporaryFile } from "../js-tests/server/setup.mjs";
import { startPostgres } from "../js-tests/support/postgres.mjs";
import { filled, LARGE, SMALL } from "./ledger.mjs";
import { median, table, withSpread } from "./report.mjs";

const [IN_DOUBT, ROUNDS] = [100, 101];

/** @typedef {import("resilient-fetch/server").Ledger} Ledger */

/** @type {(keys: number) => Ledger} */
function filledSqlite(keys) {
  const db = new DatabaseSync(temporaryFile());
  db.exec(`PRAGMA journal_mode = WAL; ${SQLITE_SCHEMA} WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${keys})
    INSERT INTO resilient_fetch_ledger SELECT printf('%064x', i), 1, 'applied', '', '', 0, 8e12, '{"status":201,"headers":{}}', NULL FROM n`);
  return sqliteLedger(db);
}

/** @type {(ledger: Ledger) => Promise<void>} */
async function leaveInDoubt(ledger) {
  for (let key = 0; key < IN_DOUBT; key++) {
    const request = new Request("http://127.0.0.1/", { method: "POST", headers: { "idempotency-key": `${key}` } });
    await idempotent(ledger, request, () => new Response("", { status: 500 }), { scope: "ann" });
  }
}

/** @type {(ledger: Ledger) => Promise<number>} */
async function timeList(ledger) {
  const began = performance.now();
  const { jobs } = await admin(ledger).list();
  if (jobs.length !== IN_DOUBT) throw new Error(`${jobs.length} jobs were listed`);
  return performance.now() - began;
}

export default async function listing() {
  const postgres = await startPostgres();
  const pools = [];
  for (const keys of [SMALL, LARGE]) pools.push(new pg.Pool({ connectionString: await filled(postgres, keys) }));
  const stores = { PostgreSQL: pools.map((pool) => postgresLedger(pool)), SQLite: [SMALL, LARGE].map(filledSqlite) };
  const rows = [];
  for (const [name, [small, large]] of Object.entries(stores)) {
    await Promise.all([leaveInDoubt(small), leaveInDoubt(large)]);
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      // Whichever goes second finds the processor's caches warm.
      const [first, second] = round % 2 ? [small, large] : [large, small];
      const pair = [await timeList(first), await timeList(second)];
      times.push(round % 2 ? pair : pair.toReversed());
    }
    const medians = [0, 1].map((size) => median(times.map((pair) => pair[size])).toFixed(1));
    rows.push([name, ...medians, withSpread(times.map(([fewer, more]) => more / fewer))]);
  }
  await Promise.all(pools.map((pool) => pool.end()));
  await postgres.crash();
  return table(["Store", "100,000 keys, ms", "1,000,000 keys, ms", "Ratio"], rows);
}
