// The ledger on D1, in workerd.

import assert from "node:assert/strict";
import { test } from "node:test";
import { d1Ledger, sqliteLedger } from "resilient-fetch/server";
import { startWorkerd, worker } from "../support/workerd.mjs";
import { gate, stateOf, userOf } from "./conformance.mjs";

async function start(t, answer) {
  const source = `import { d1Ledger } from "resilient-fetch/server";
    import { checkLedger } from "resilient-fetch/testing";
    export default { fetch: async (_, { DB }) => Response.json(await ${answer}) };`;
  return startWorkerd(t, [await worker(source, { d1Databases: ["DB"] })]);
}

test("d1Ledger conforms", async (t) => {
  const { url } = await start(t, "checkLedger(() => d1Ledger(DB))");
  assert.deepEqual(await (await fetch(url)).json(), { passed: true, failures: [] });
});

test("two servers share a database, in two round trips a write, and new keys sweep old ones away", async (t) => {
  const db = await (await start(t, "0")).miniflare.getD1Database("DB");
  let trips = 0;
  const binding = () => ({ prepare: (sql) => db.prepare(sql), batch: (all) => (trips++, db.batch(all)) });
  const [one, other] = [binding(), binding()].map((own) => userOf(d1Ledger(own), { scope: "ann" }));
  const held = gate();
  const first = one.post("a", held.work);
  await held.started;
  assert.deepEqual(await stateOf(other.post("a")), [409, "pending"]);
  held.go();
  await first;
  assert.deepEqual([await stateOf(other.post("a")), other.runs], [[201, "succeeded"], 0]);

  await db.prepare("UPDATE resilient_fetch_records SET expires_at = 0").run();
  trips = 0;
  await one.post("b");
  const count = (table) => db.prepare(`SELECT count(*) AS count FROM resilient_fetch_${table}`).first("count");
  assert.deepEqual([trips, await count("records"), await count("chunks")], [2, 1, 1]);

  assert.throws(() => sqliteLedger(db), { name: "TypeError", message: /use d1Ledger/ });
  assert.throws(() => d1Ledger({}), /takes a D1 binding/);
  await assert.rejects(one.post("c", undefined, { transaction: true }), /"transaction" needs/);
});
