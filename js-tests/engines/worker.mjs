// One worker process: a recipe of docs/batches.md as it is printed, on a ledger in PostgreSQL.

import pg from "pg";
import { PgBoss } from "pg-boss";
import { ResilientFetch } from "resilient-fetch";
import { postgresLedger } from "resilient-fetch/server";

const [engine, recipe, database, port] = process.argv.slice(2);
const { startWorker } = await import(recipe);
const ledger = postgresLedger(new pg.Pool({ connectionString: database, max: 4 }));
const settings = {
  client: new ResilientFetch({ cooldown: false }),
  leaseMs: 5000,
  maxDeliveries: 20,
  backoff: { baseMs: 100, maxMs: 1000 },
};
if (engine === "BullMQ") {
  const connection = { host: "127.0.0.1", port: Number(port) };
  startWorker("mail", ledger, settings, { connection, concurrency: 8, lockDuration: 4000, stalledInterval: 1000 });
} else {
  const boss = new PgBoss({
    connectionString: database,
    max: 3,
    superviseIntervalSeconds: 1,
    monitorIntervalSeconds: 1,
  });
  await boss.on("error", console.error).start();
  await startWorker(boss, "mail", ledger, settings, {
    batchSize: 16,
    pollingIntervalSeconds: 0.5,
    burstWhenBatchFull: true,
  });
}
process.send("ready");
