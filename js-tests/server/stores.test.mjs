// One conformance suite, on every store and host.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { after, describe, test } from "node:test";
import { memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { output } from "../support/child.mjs";
import { startPgBouncer, startPostgres } from "../support/postgres.mjs";
import { startWorkerd, worker } from "../support/workerd.mjs";
import { sqlite } from "../workers/harness.mjs";
import { failuresOf, sqliteTools } from "./conformance.mjs";
import { connect, connectOddly, postgresTools, RUNTIMES, temporaryFile } from "./setup.mjs";

const postgres = await startPostgres({ after });

/** Each is stopped last, once the pool that uses it has ended. */
const bouncers = [];
after(() => Promise.all(bouncers.map((stop) => stop())));

const conform = async (ledger, sql) => assert.deepEqual(await failuresOf(ledger, sql), []);

function inThisProcess() {
  test("memoryLedger", () => conform(memoryLedger()));

  test("sqliteLedger", () => {
    const db = new DatabaseSync(temporaryFile(), { timeout: 5000 });
    db.exec("PRAGMA synchronous = OFF");
    return conform(sqliteLedger(db), sqliteTools(db));
  });

  for (const [how, open] of Object.entries({
    directly: connect,
    "on a pool with its own path, role, parsers and isolation": connectOddly,
    "through PgBouncer": async (t, url) =>
      connect(t, await startPgBouncer({ after: (stop) => bouncers.push(stop) }, url)),
  })) {
    test(`postgresLedger, ${how}`, async (t) => {
      const url = await postgres.database();
      const sql = await postgresTools(url);
      await conform((await open(t, url)).ledger, sql);
    });
  }
}

function inOtherHosts() {
  test("JobLedger, in workerd", async (t) => {
    const source = `import { failuresOf } from "./server/conformance.mjs";
      export { JobLedger } from "resilient-fetch/workers";
      export default { fetch: async (_, env) => Response.json(await failuresOf(env.LEDGER)) };`;
    const options = { durableObjects: { LEDGER: sqlite("JobLedger") }, compatibilityFlags: ["nodejs_compat"] };
    const { url } = await startWorkerd(t, [await worker(source, options)]);
    assert.deepEqual(await (await fetch(url)).json(), []);
  });

  for (const name of ["Deno", "Bun"]) {
    async function conformIn(...url) {
      const [command, ...args] = RUNTIMES[name];
      assert.deepEqual(JSON.parse(await output(command, [...args, "server/stores-main.mjs", ...url])), []);
    }
    test(`sqliteLedger, in ${name}`, () => conformIn());
    test(`postgresLedger, in ${name}`, async () => conformIn(await postgres.database()));
  }
}

// The cases mostly wait. Two runs cannot share a process, where one's large stream would hold up the other's leases.
describe("conformance", { concurrency: true }, () => {
  describe("in Node", { concurrency: false }, inThisProcess);
  describe("elsewhere", { concurrency: false }, inOtherHosts);
});

test("on Workers, the handler's copy of a request keeps its cf", async (t) => {
  const source = `import { idempotent, memoryLedger } from "resilient-fetch/server";
    const init = { method: "POST", headers: { "idempotency-key": "a" }, cf: { country: "VN" } };
    const echo = (copy) => new Response(copy.cf.country);
    export default { fetch: ({ url }) => idempotent(memoryLedger(), new Request(url, init), echo, { scope: "ann" }) };`;
  const { url } = await startWorkerd(t, [await worker(source)]);
  assert.equal(await (await fetch(url)).text(), "VN");
});
