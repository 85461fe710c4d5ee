// What is peculiar to SQLite: one writer, a file that processes share, and a driver that blocks.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { SQLITE_SCHEMA, sqliteLedger } from "resilient-fetch/server";
import { until } from "../support/expect.mjs";
import { booked, fails, gate, sleep, stateOf, userOf } from "./conformance.mjs";
import { temporaryFile } from "./setup.mjs";
import { sqliteStorm, TABLE } from "./storm.mjs";

const countIn = (db, table) => db.prepare(`SELECT count(*) AS count FROM ${table}`).get().count;

for (const mode of ["WAL", "DELETE"]) {
  test(`another connection sees an open transaction's key as running, and waits for its own (${mode})`, async () => {
    const file = temporaryFile();
    const [one, other] = [1, 2].map(() => {
      const db = new DatabaseSync(file, { timeout: 60_000, readBigInts: true });
      db.exec(`PRAGMA journal_mode = ${mode}`);
      return userOf(sqliteLedger(db), { scope: "ann", transaction: true });
    });
    const held = gate(fails);
    const first = one.post("a", held.work);
    await held.started;
    const waiting = other.post("b");
    assert.deepEqual(await stateOf(other.post("a")), [409, "pending"]);
    assert.deepEqual([(await other.status("a")).status, (await other.status("c")).status], [202, 404]);
    held.go();
    assert.deepEqual([(await first).status, (await waiting).status], [500, 201]);
    assert.equal((await other.status("a")).status, 404);
    assert.deepEqual([(await other.post("a")).status, (await one.status("a")).status], [201, 200]);
  });
}

test("a commit waits for a reader", async () => {
  const file = temporaryFile();
  const [db, reader] = [new DatabaseSync(file), new DatabaseSync(file)];
  function read() {
    reader.exec("BEGIN; SELECT * FROM sqlite_master");
    setTimeout(() => reader.exec("COMMIT"), 100);
    return booked();
  }
  assert.equal((await userOf(sqliteLedger(db), { transaction: true }).post("a", read)).status, 201);
  assert.equal(countIn(reader, "resilient_fetch_ledger"), 1);
});

test("with the file locked, read-only or closed, nothing runs", async () => {
  const file = temporaryFile();
  const [owner, closed] = [new DatabaseSync(file), new DatabaseSync(file)];
  owner.exec(`${SQLITE_SCHEMA} BEGIN IMMEDIATE`);
  closed.close();
  for (const [db, cause] of [
    [new DatabaseSync(file), /write lock/],
    [new DatabaseSync(file, { readOnly: true }), /readonly/],
    [closed, /not open/],
  ]) {
    for (const transaction of [false, true]) {
      const user = userOf(sqliteLedger(db), { transaction, leaseMs: 100 });
      assert.deepEqual([await stateOf(user.post("a")), user.runs], [[502, "unknown"], 0]);
      assert.match(user.errors.join(), cause);
    }
  }
});

test("a transaction that the app left open is not joined, or rolled back", async () => {
  const db = new DatabaseSync(":memory:");
  db.exec(`${TABLE}; BEGIN; INSERT INTO bookings VALUES ('own')`);
  const user = userOf(sqliteLedger(db), { transaction: true });
  assert.deepEqual([(await user.post("a")).status, user.runs], [502, 0]);
  db.exec("COMMIT");
  assert.deepEqual([countIn(db, "bookings"), (await user.post("a")).status], [1, 201]);
});

test("claims delete a backlog of expired keys, a batch at a time", async () => {
  const db = new DatabaseSync(":memory:");
  db.exec(`${SQLITE_SCHEMA} WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
    INSERT INTO resilient_fetch_ledger SELECT i, 1, 'applied', '', '', 0, 0, NULL, NULL FROM n`);
  const [user, counts] = [userOf(sqliteLedger(db)), []];
  for (const transaction of [false, true, false]) {
    await user.post(`${counts.length}`, booked, { transaction });
    counts.push(countIn(db, "resilient_fetch_ledger"));
  }
  assert.deepEqual(counts, [701, 202, 3]);
});

test("leases and lives follow the database's clock", async (t) => {
  const user = userOf(sqliteLedger(new DatabaseSync(":memory:")));
  await user.post("long");
  await user.post("short", booked, { ttlMs: 50 });
  t.mock.method(Date, "now", () => 4e12);
  await sleep(5);
  await until(async () => (await user.status("short")).status === 404);
  assert.equal((await user.status("long")).status, 200);
});

test("200 bookings through drops and kills", (t) => sqliteStorm(t, { transaction: true, bookings: 200 }));
