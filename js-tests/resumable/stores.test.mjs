// How streams are stored, swept and kept through an outage. ../server/stores.test.mjs runs the conformance cases.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { DatabaseSync } from "node:sqlite";
import { after, test } from "node:test";
import { memoryLedger, resumable, SQLITE_SCHEMA, sqliteLedger } from "resilient-fetch/server";
import { connect } from "../server/setup.mjs";
import { until } from "../support/expect.mjs";
import { query, startPostgres } from "../support/postgres.mjs";
import { sqlite, startWorker } from "../workers/harness.mjs";
import { OPEN_LEDGER, queryLedger } from "../workers/open-ledger.mjs";
import { gist, listen, puppet, says } from "./conformance.mjs";

const postgres = await startPostgres({ after });

function route(ledger, options) {
  return (method, handler = assert.fail, key = "a") => {
    const request = new Request("http://127.0.0.1/chat", { method, headers: { "idempotency-key": key } });
    return resumable(ledger, request, handler, { scope: "ann", ...options });
  };
}

test("a stream that was stored as version 1 is served, and a later version is not guessed at", async () => {
  const db = new DatabaseSync(":memory:");
  const id = createHash("sha256").update('["stream","ann","a"]').digest("hex");
  const record = `{"version":1,"run":"r","fingerprint":"f","opening":{"kind":"events","headers":{"x-model":"m"}},"events":1,
    "tally":{"made":1,"after":5},"stop_asked":false,"ending":{"kind":"failed","reason":"too_large"},
    "busy_until":6,"watched_until":7,"expires_at":8e12}`;
  db.exec(`${SQLITE_SCHEMA} INSERT INTO resilient_fetch_streams VALUES ('${id}', '${record}', 8e12);
    INSERT INTO resilient_fetch_events VALUES ('${id}', 1, 0, CAST('id: r.1\ndata: a\n\n' AS BLOB))`);
  const ask = route(sqliteLedger(db), { onError() {} });
  const served = ": resumable r\n\nid: r.1\ndata: a\n\n: end failed too_large\n\n";
  assert.equal(await listen(await ask("GET")).until("too_large\n\n"), served);
  db.exec("UPDATE resilient_fetch_streams SET record = json_set(record, '$.version', 2)");
  assert.equal((await ask("POST")).status, 502);
});

test("a database that crashes in mid-answer cuts no reader, and gets the whole answer when it is back", async (t) => {
  const errors = [];
  const ask = route(connect(t, await postgres.database()).ledger, { leaseMs: 600, onError: (it) => errors.push(it) });
  const model = puppet();
  const [first, second] = [listen(await ask("POST", model)), listen(await ask("GET"))];
  model.say("a");
  await second.until("data: a");
  await postgres.crash();
  model.say("b");
  await first.until("data: b");
  assert.equal((await ask("GET")).status, 502);
  await until(() => errors.length >= 3);
  model.end();
  assert.deepEqual(gist(await first.until()), ["a", "b", "succeeded"]);
  await postgres.start();
  assert.deepEqual(gist(await second.until()), ["a", "b", "succeeded"]);
});

test("new streams sweep expired ones away, with their events", async (t) => {
  const [db, url] = [new DatabaseSync(":memory:"), await postgres.database()];
  const COUNT = "SELECT 1 FROM resilient_fetch_events WHERE length(bytes) > 500";
  const stores = [
    [sqliteLedger(db), async () => db.prepare(COUNT).all()],
    [connect(t, url).ledger, () => query(url, COUNT)],
  ];
  for (const [ledger, rows] of stores) {
    await (await route(ledger, { ttlMs: 1 })("POST", says(`data: ${"a".repeat(500)}\n\n`))).text();
    await until(async () => (await route(ledger)("DELETE", undefined, crypto.randomUUID()), !(await rows()).length));
  }
});

test("a silent stream is pinged every 15 seconds", async (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const model = puppet();
  const reader = listen(await route(memoryLedger())("POST", model));
  await reader.until(": resumable");
  const pinged = reader.until(": ping\n\n");
  await new Promise((resolve) => setTimeout(resolve, 20));
  t.mock.timers.tick(15_000);
  assert.match(await pinged, /^: resumable \w+\n\n: ping\n\n$/);
  model.end();
});

test("JobLedger's alarm sweeps an expired stream away, and the object can then take another", async (t) => {
  const source = `import { resumable } from "resilient-fetch/server";
    import { says } from "./resumable/conformance.mjs";
    ${OPEN_LEDGER}
    export default {
      async fetch(request, { LEDGER }, ctx) {
        if (request.method === "PUT") return runSql(request);
        const word = await request.clone().text();
        return resumable(LEDGER, request, says(\`data: \${word}\\n\\n\`), { scope: "ann", ttlMs: 1000, leaseMs: 1000, ctx });
      },
    };`;
  const options = { durableObjects: { LEDGER: sqlite("OpenLedger") }, compatibilityFlags: ["nodejs_compat"] };
  const { url } = await startWorker(t, source, options);
  const post = async (body) =>
    gist(await (await fetch(url, { method: "POST", headers: { "idempotency-key": "a" }, body })).text());
  const tables = async () =>
    (await queryLedger(url, ["stream", "ann"], "SELECT 1 FROM sqlite_master WHERE name LIKE 'resilient%'")).length;

  assert.deepEqual(await post("first"), ["first", "succeeded"]);
  assert.ok((await tables()) > 0);
  await until(async () => (await tables()) === 0);
  assert.deepEqual(await post("second"), ["second", "succeeded"]);
});
