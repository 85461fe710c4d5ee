// The ledger shares its database with the app, whose settings and writes must change no result.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { after, describe, test } from "node:test";
import {
  admin,
  POSTGRES_SCHEMA,
  postgresLedger,
  resumable,
  SQLITE_SCHEMA,
  SQLITE_UPGRADE,
  sqliteLedger,
} from "resilient-fetch/server";
import { query, startPostgres } from "../support/postgres.mjs";
import { booked, fails, gate, shown, sleep, stateOf, userOf } from "./conformance.mjs";
import { connect, postgresTools, temporaryFile } from "./setup.mjs";

const postgres = await startPostgres({ after });
const ann = (ledger, options) => userOf(ledger, { scope: "ann", ...options });
const released = (name) => readFileSync(new URL(`../compat/fixtures/ledger-${name}.sql`, import.meta.url), "utf8");
const isReplay = async (pending) => (await pending).headers.has("idempotent-replayed");

async function databaseWith(statements) {
  const url = await postgres.database();
  await query(url, statements);
  return url;
}

async function schemasWithKeys(url) {
  const rows = await query(
    url,
    "SELECT schemaname FROM pg_tables WHERE tablename = 'resilient_fetch_ledger' ORDER BY 1",
  );
  return rows.map(({ schemaname }) => schemaname);
}

/** A pool of one connection, on which the app has run `statement`. */
async function poolAfter(t, url, statement) {
  const { pool } = connect(t, url, { max: 1 });
  await pool.query(statement);
  return pool;
}

describe("PostgreSQL's schema", () => {
  test("the app's search_path moves nothing, in this process or another", async (t) => {
    const url = await databaseWith("CREATE SCHEMA a; CREATE SCHEMA b");
    const pool = await poolAfter(t, url, "SET search_path = a");
    const user = ann(postgresLedger(pool));
    await user.post("key");
    await pool.query("SET search_path = b");
    const other = ann(postgresLedger(await poolAfter(t, url, "SET search_path = b")), { transaction: true });
    assert.deepEqual([await isReplay(user.post("key")), await isReplay(other.post("key"))], [true, true]);
    assert.deepEqual(await schemasWithKeys(url), ["public"]);
    assert.deepEqual((await pool.query("SHOW search_path")).rows, [{ search_path: "b" }]);
  });

  test("processes that start at once under different paths make one table, where the default path allows none", async (t) => {
    const url = await databaseWith("CREATE SCHEMA a; CREATE SCHEMA b; DROP SCHEMA public");
    const pools = await Promise.all([..."abab"].map((name) => poolAfter(t, url, `SET search_path = ${name}`)));
    const users = pools.map((pool) => ann(postgresLedger(pool)));
    await Promise.all(users.map((user) => user.post("key")));
    assert.deepEqual([users.filter(({ runs }) => runs).length, (await schemasWithKeys(url)).length], [1, 1]);
  });

  test("a table that the last release made under a path that the app set is found from any path", async (t) => {
    const url = await databaseWith(`CREATE SCHEMA a; CREATE SCHEMA b; SET search_path = a; ${released("postgresql")}`);
    for (const path of ["b", "a", "public"]) {
      assert.ok(
        await isReplay(ann(postgresLedger(await poolAfter(t, url, `SET search_path = ${path}`))).post("applied")),
      );
    }
    assert.deepEqual(await schemasWithKeys(url), ["a"]);
  });

  test("`schema` names it, however it is spelled, and another app does not take that table for its own", async (t) => {
    const [url, schema] = [await databaseWith("CREATE SCHEMA a; CREATE SCHEMA b"), `O'Brien "x".$1 \\ ồ`];
    const users = [..."ab"].map((name) => {
      const { pool } = connect(t, url, { options: `-c search_path=${name}` });
      return ann(postgresLedger(pool, { schema }), { transaction: name === "a" });
    });
    assert.deepEqual([await isReplay(users[0].post("key")), await isReplay(users[1].post("key"))], [false, true]);
    assert.equal(await isReplay(ann(connect(t, url).ledger).post("key")), false);
    assert.deepEqual(await schemasWithKeys(url), [schema, "public"]);
  });

  test("a wrong option is a TypeError", (t) => {
    const { pool } = connect(t, postgres.url);
    for (const options of [
      { schema: "" },
      { schema: 7 },
      { schema: "ồ".repeat(22) },
      { schema: "a\0" },
      { shema: "a" },
      "a",
    ]) {
      assert.throws(() => postgresLedger(pool, options), { name: "TypeError", message: /sc?hema|options/ });
    }
  });
});

describe("PostgreSQL's roles and isolation", () => {
  const role = () => `role_${crypto.randomUUID().slice(0, 8)}`;

  test("a handler's own role and path last until the commit, and keep the ledger from nothing", async (t) => {
    const guest = role();
    const url = await databaseWith(`CREATE ROLE ${guest}; CREATE SCHEMA app; CREATE TABLE app.bookings (by text);
      GRANT USAGE ON SCHEMA app TO ${guest}; GRANT INSERT, UPDATE ON app.bookings TO ${guest};
      CREATE FUNCTION app.sign() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE app.bookings SET by = current_user; RETURN NULL; END';
      CREATE CONSTRAINT TRIGGER sign AFTER INSERT ON app.bookings INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION app.sign()`);
    const user = ann(connect(t, url).ledger, { transaction: true });
    const book = (_, { tx }) =>
      tx.query(`SET LOCAL ROLE ${guest}; SET LOCAL search_path = app; INSERT INTO bookings VALUES ('')`).then(booked);
    assert.deepEqual([(await user.post("a", book)).status, await isReplay(user.post("a", book))], [201, true]);
    assert.deepEqual(await query(url, "SELECT * FROM app.bookings"), [{ by: guest }]);
  });

  test("it keeps the role that it first had, and the handler gets the one that the app left", async (t) => {
    const [login, owner, guest] = [role(), role(), role()];
    const url =
      await databaseWith(`CREATE ROLE ${owner}; CREATE ROLE ${guest}; GRANT CREATE ON SCHEMA public TO ${owner};
      CREATE ROLE ${login} LOGIN NOINHERIT IN ROLE ${owner}, ${guest}`);
    const pool = await poolAfter(t, url.replace("test@", `${login}@`), `SET ROLE ${owner}`);
    const user = ann(postgresLedger(pool));
    assert.equal((await user.post("a")).status, 201);
    await pool.query(`SET ROLE ${guest}`);
    const whoAmI = async (client) => (await client.query("SELECT current_user")).rows[0].current_user;
    assert.equal((await user.once("b", ({ tx }) => whoAmI(tx), { transaction: true })).value, guest);
    assert.deepEqual([await isReplay(user.post("a")), (await user.post("c")).status], [true, 201]);
    assert.deepEqual([await whoAmI(pool), user.errors], [guest, []]);
  });

  test("a transaction's claim takes the ledger's role, if the app's has no right to the table or its schema", async (t) => {
    for (const schema of ["public", "private"]) {
      const guest = role();
      const { pool } = connect(t, await databaseWith(`CREATE ROLE ${guest}`), { max: 1 });
      const user = ann(postgresLedger(pool, { schema }), { transaction: true });
      await user.post("a");
      await pool.query(`SET ROLE ${guest}`);
      const whoAmI = async ({ tx }) => (await tx.query("SELECT current_user")).rows[0].current_user;
      for (const key of "bc") assert.equal((await user.once(key, whoAmI)).value, guest);
      assert.deepEqual([await isReplay(user.post("a")), user.errors], [true, []]);
    }
  });

  test("under serializable, the ledger's own statements make no transaction fail", async (t) => {
    const { ledger } = connect(t, await postgres.database(), {
      options: "-c default_transaction_isolation=serializable",
    });
    const user = ann(ledger, { transaction: true });
    // The second round takes over rows that have expired.
    for (const round of [1, 2]) {
      const gates = Array.from({ length: 4 }, () => gate());
      const answers = gates.map(({ work }, key) => user.post(`${key}`, work, { ttlMs: 1 }));
      await Promise.all(gates.map(({ started }) => started));
      await Promise.all(gates.map((_, key) => user.status(`${key}`)));
      for (const { go } of gates) go();
      assert.deepEqual(
        (await Promise.all(answers)).map(({ status }) => status),
        [201, 201, 201, 201],
        `round ${round}`,
      );
      await sleep(5);
    }
    assert.deepEqual(user.errors, []);
  });

  for (const [max, depth] of [
    [10, 2],
    [6, 3],
  ]) {
    test(`twenty transactions, each ${depth} deep, do not starve a pool of ${max}`, async (t) => {
      const user = ann(connect(t, await postgres.database(), { max }).ledger, { transaction: true });
      const nest = async (key, level) =>
        (await user.once([key, level], () => (level < depth ? sleep(5).then(() => nest(key, level + 1)) : "innermost")))
          .value;
      const values = await Promise.all(Array.from({ length: 20 }, (_, key) => nest(key, 1)));
      assert.deepEqual([new Set(values), user.errors], [new Set(["innermost"]), []]);
    });
  }
});

describe("a handler's own ROLLBACK", () => {
  async function check(ledger, run, count) {
    const user = ann(ledger, { transaction: true });
    const insert = "INSERT INTO bookings (room) VALUES (1)";
    for (const [key, statements, expected, rows] of [
      ["and nothing after it", [insert, "ROLLBACK"], [500, "failed"], 0],
      ["to a savepoint", ["SAVEPOINT a", insert, "ROLLBACK TO a", insert], [500, "failed"], 0],
      ["and then a write", ["ROLLBACK", insert], [502, "unknown"], 1],
      ["and a write in one call", [`ROLLBACK; ${insert}`], [502, "unknown"], 2],
    ]) {
      async function wayward(_, { tx }) {
        for (const statement of statements) await run(tx, statement);
        fails();
      }
      for (let copy = 0; copy < 2; copy++) assert.deepEqual(await stateOf(user.post(key, wayward)), expected, key);
      assert.equal(await count(), rows, key);
    }
  }

  test("on PostgreSQL", async (t) => {
    const url = await postgres.database();
    await check(connect(t, url).ledger, (tx, text) => tx.query(text), (await postgresTools(url)).count);
  });

  test("on SQLite", () => {
    const db = new DatabaseSync(":memory:");
    db.exec("CREATE TABLE bookings (room)");
    return check(
      sqliteLedger(db),
      (tx, text) => tx.exec(text),
      () => db.prepare("SELECT * FROM bookings").all().length,
    );
  });
});

describe("SQLite", () => {
  test("the handler gets arrays from a connection that returns them", async () => {
    const user = ann(sqliteLedger(new DatabaseSync(":memory:", { returnArrays: true, readBigInts: true })));
    const rows = (_, { tx }) => Response.json(tx.prepare("SELECT 'a', 'b'").all());
    await user.post("a", rows, { transaction: true });
    assert.deepEqual(await shown(user.post("a")), [200, "succeeded", '[["a","b"]]']);
  });

  test("while a handler's transaction is open, the app can read, and a write of its own throws", async () => {
    const db = new DatabaseSync(":memory:");
    db.exec("CREATE TABLE notes (text)");
    const [note, notes] = [db.prepare("INSERT INTO notes VALUES ('app')"), db.prepare("SELECT * FROM notes")];
    const user = ann(sqliteLedger(db), { transaction: true });
    for (const status of [400, 201]) {
      const write = (_, { tx }) => [...tx.prepare("INSERT INTO notes VALUES ('handler') RETURNING 1").iterate()];
      const held = gate(() => new Response("", { status }), write);
      const answer = user.post(`${status}`, held.work);
      await held.started;
      assert.throws(() => note.run(), /readonly/);
      assert.throws(() => db.exec("DELETE FROM notes"), /readonly/);
      assert.ok(notes.all().length > 0);
      held.go();
      assert.equal((await answer).status, status);
      note.run();
    }
    assert.deepEqual(
      notes.all().map(({ text }) => text),
      ["app", "handler", "app"],
    );
  });

  test("a path gives a ledger in that file, with transactions", async () => {
    const file = temporaryFile();
    const [one, other] = [file, new URL(`file://${file}`)].map((path) =>
      ann(sqliteLedger(path), { transaction: true }),
    );
    const book = (_, { tx }) => (tx.exec("CREATE TABLE bookings AS SELECT 7 AS room"), booked());
    assert.deepEqual([(await one.post("a", book)).status, await isReplay(other.post("a", book))], [201, true]);
    assert.equal(new DatabaseSync(file).prepare("SELECT room FROM bookings").get().room, 7);
    for (const wrong of ["", "redis://127.0.0.1"]) assert.throws(() => sqliteLedger(wrong), /or a file's path/);
    assert.ok(!existsSync("redis:"));
  });
});

describe("what the last release stored", () => {
  const OLD_COLUMNS = `SELECT id, version, standing, fingerprint, token, busy_until, expires_at, content, body
    FROM resilient_fetch_ledger ORDER BY id`;

  async function check(ledger, readRows) {
    const [user, before] = [ann(ledger), await readRows()];
    const replay = await user.post("applied");
    assert.deepEqual(
      [replay.status, replay.headers.get("location"), [...(await replay.bytes())]],
      [201, "/7", [0, 10, 255]],
    );
    for (const [key, expected] of Object.entries({
      committed: [200, "succeeded", '{"booking":7}'],
      accepted: [202, "pending", "soon"],
      500: [500, "unknown", "oops"],
    })) {
      assert.deepEqual(await shown(user.post(key, booked, { transaction: true })), expected);
    }
    for (const key of ["threw", "killed"]) assert.deepEqual(await stateOf(user.post(key)), [502, "unknown"]);
    assert.deepEqual((await user.once(["turn", { room: 7 }], fails)).value, { booking: 7 });
    const resume = new Request("http://127.0.0.1/chat", { headers: { "idempotency-key": "stream" } });
    const events = await (await resumable(ledger, resume, fails, { scope: "ann" })).text();
    assert.match(events, /data: a\n\nid: \w+\.2\ndata: ồ\n\n: end succeeded/);
    assert.deepEqual([await readRows(), user.runs], [before, 0]);

    await user.post("new", fails);
    const { jobs } = await admin(ledger).list();
    assert.deepEqual(
      jobs.map(({ startedAt }) => typeof startedAt),
      ["undefined", "undefined", "undefined", "number"],
    );
    for (const { id } of jobs) assert.ok(await admin(ledger).settle(id, { state: "succeeded", response: booked() }));
    assert.deepEqual(await shown(user.post("killed")), [201, "succeeded", '{"booking":7}']);
  }

  for (const migration of ["", SQLITE_SCHEMA + SQLITE_UPGRADE]) {
    test(`on SQLite, upgraded by ${migration ? "the team" : "the ledger"}`, () => {
      const db = new DatabaseSync(":memory:");
      db.exec(released("sqlite") + migration);
      return check(sqliteLedger(db), () => db.prepare(OLD_COLUMNS).all());
    });
  }

  test("on PostgreSQL, upgraded by the first of several processes", async (t) => {
    const url = await databaseWith(released("postgresql"));
    const users = Array.from({ length: 4 }, (_, index) => ann(connect(t, url).ledger, { transaction: index < 2 }));
    for (const answer of await Promise.all(users.map((user) => user.post("applied")))) assert.equal(answer.status, 201);
    await check(connect(t, url).ledger, () => query(url, OLD_COLUMNS));
  });

  test("on PostgreSQL, a role that may not upgrade the table says what to run", async (t) => {
    const url = await databaseWith(`${released("postgresql")} CREATE ROLE modest LOGIN;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO modest`);
    const { ledger } = connect(t, url.replace("test@", "modest@"));
    const user = ann(ledger);
    assert.deepEqual([(await user.post("new")).status, user.runs], [502, 0]);
    assert.match(user.errors.join(), /run POSTGRES_SCHEMA in schema "public"/);
    await query(url, POSTGRES_SCHEMA + POSTGRES_SCHEMA);
    await check(ledger, () => query(url, OLD_COLUMNS));
  });
});
