// One conformance suite, on every store and host.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { after, test } from "node:test";
import { memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { output } from "../support/child.mjs";
import { startPgBouncer, startPostgres } from "../support/postgres.mjs";
import { startWorkerd, worker } from "../support/workerd.mjs";
import { sqlite } from "../workers/harness.mjs";
import { casesFor, sqliteTools } from "./conformance.mjs";
import { connect, postgresTools, RUNTIMES, temporaryFile } from "./setup.mjs";

const postgres = await startPostgres({ after });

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
  async function conformIn(...url) {
    const [command, ...args] = RUNTIMES[name];
    const result = JSON.parse(await output(command, [...args, "server/stores-main.mjs", ...url]));
    assert.deepEqual(result, { passed: casesFor(memoryLedger(), {}).length, failures: [] });
  }
  test(`sqliteLedger, in ${name}`, () => conformIn());
  test(`postgresLedger, in ${name}`, async () => conformIn(await postgres.database()));
}

test("on Workers, the handler's copy of a request keeps its cf", async (t) => {
  const source = `import { idempotent, memoryLedger } from "resilient-fetch/server";
    const init = { method: "POST", headers: { "idempotency-key": "a" }, cf: { country: "VN" } };
    const echo = (copy) => new Response(copy.cf.country);
    export default { fetch: ({ url }) => idempotent(memoryLedger(), new Request(url, init), echo, { scope: "ann" }) };`;
  const { url } = await startWorkerd(t, [await worker(source)]);
  assert.equal(await (await fetch(url)).text(), "VN");
});
