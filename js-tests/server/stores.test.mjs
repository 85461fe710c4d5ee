// One conformance suite, on every store and host.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { output } from "../support/child.mjs";
import { startPgBouncer, startPostgres } from "../support/postgres.mjs";
import { startWorkerd, worker } from "../support/workerd.mjs";
import { sqlite } from "../workers/harness.mjs";
import { casesFor, sqliteTools } from "./conformance.mjs";
import { connect, postgresTools, RUNTIMES, temporaryFile } from "./setup.mjs";

async function conform(t, ledger, sql) {
  for (const [name, run] of casesFor(ledger, sql)) await t.test(name, { timeout: 30_000 }, run);
}

test("memoryLedger", (t) => conform(t, memoryLedger()));

test("sqliteLedger", (t) => {
  const db = new DatabaseSync(temporaryFile(), { timeout: 5000 });
  db.exec("PRAGMA synchronous = OFF");
  return conform(t, sqliteLedger(db), sqliteTools(db));
});

test("postgresLedger", async (t) => {
  const postgres = await startPostgres(t);
  await t.test("directly", async (inner) => {
    const url = await postgres.database();
    await conform(inner, connect(inner, url).ledger, await postgresTools(url));
  });
  await t.test("through PgBouncer", async (inner) => {
    const url = await postgres.database();
    await conform(inner, connect(inner, await startPgBouncer(t, url)).ledger, await postgresTools(url));
  });
});

test("JobLedger, in workerd", async (t) => {
  const source = `import { casesFor, runAll } from "./server/conformance.mjs";
    export { JobLedger } from "resilient-fetch/workers";
    export default { fetch: async (_, env) => Response.json(await runAll(casesFor(env.LEDGER))) };`;
  const options = { durableObjects: { LEDGER: sqlite("JobLedger") }, compatibilityFlags: ["nodejs_compat"] };
  const { url } = await startWorkerd(t, [await worker(source, options)]);
  assert.deepEqual(await (await fetch(url)).json(), { passed: casesFor(memoryLedger()).length, failures: [] });
});

for (const name of ["Deno", "Bun"]) {
  test(`sqliteLedger, in ${name}`, async () => {
    const [command, ...args] = RUNTIMES[name];
    const result = JSON.parse(await output(command, [...args, "server/sqlite-main.mjs"]));
    assert.deepEqual(result, { passed: casesFor(memoryLedger(), {}).length, failures: [] });
  });
}
