// What is peculiar to PostgreSQL: pools, other processes, roles, and connections that break.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect as dial, createServer } from "node:net";
import { after, test } from "node:test";
import pg from "pg";
import { POSTGRES_SCHEMA, postgresLedger, sqliteLedger } from "resilient-fetch/server";
import { settles, until } from "../support/expect.mjs";
import { query, startPgBouncer, startPostgres } from "../support/postgres.mjs";
import { booked, fails, gate, sleep, stateOf, userOf } from "./conformance.mjs";
import { connect, postgresTools } from "./setup.mjs";

const postgres = await startPostgres({ after });
const book = async (_, { tx }) => (await tx.query("INSERT INTO bookings (room) VALUES (1)"), booked());
const keysIn = async (url) => (await query(url, "SELECT FROM resilient_fetch_ledger")).length;

/** Each has a pool of its own, as a process would. */
const annAt = (t, url, options, poolOptions) =>
  userOf(connect(t, url, poolOptions).ledger, { scope: "ann", transaction: true, ...options });

/** A relay to the database. `tap.meddle(text)` sees what is sent, and may say "lose it", "lose its reply" or "stall". */
async function startTap(t, url) {
  const tap = { meddle() {} };
  const server = createServer((near) => {
    const far = dial(Number(new URL(url).port), "127.0.0.1");
    for (const socket of [near, far]) socket.on("error", () => {}).on("close", () => (near.destroy(), far.end()));
    far.pipe(near);
    near.on("data", (bytes) => {
      const fault = tap.meddle(bytes.toString("latin1"));
      if (fault === "lose it") return near.destroy();
      if (fault === "lose its reply")
        far
          .unpipe(near)
          .once("data", () => near.destroy())
          .resume();
      if (fault === "stall") tap.resume = () => far.write(bytes);
      else far.write(bytes);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => void server.close());
  return Object.assign(tap, { url: url.replace(/:\d+\//, `:${server.address().port}/`) });
}

test("eight processes that start at once make one table, and one of them runs the request", async (t) => {
  const [url, held, seen] = [await postgres.database(), gate(), []];
  const users = Array.from({ length: 8 }, () => annAt(t, url));
  const copies = users.map(async (user) => seen.push((await user.post("a", held.work)).status));
  await until(() => seen.length === 7);
  assert.equal((await annAt(t, url).status("a")).status, 202);
  held.go();
  await Promise.all(copies);
  assert.deepEqual([seen, users.flatMap(({ errors }) => errors)], [[409, 409, 409, 409, 409, 409, 409, 201], []]);
});

test("look-ups neither get in a request's way nor miss its commit", async (t) => {
  const url = await postgres.database();
  const [writer, reader] = [annAt(t, url), annAt(t, url)];
  for (let round = 0; round < 60; round++) {
    const [key, progress] = [`${round}`, { hasStarted: false, hasEnded: false }];
    async function watch() {
      while (!progress.hasEnded) {
        const allowed = progress.hasStarted ? [202, 200] : [404, 202, 200];
        assert.ok(allowed.includes((await reader.status(key)).status));
      }
    }
    const posted = writer.post(key, () => ((progress.hasStarted = true), sleep(round % 4).then(booked)));
    const [answer] = await Promise.all([posted.finally(() => (progress.hasEnded = true)), watch(), watch(), watch()]);
    assert.equal(answer.status, 201);
  }
});

test("with every turn taken, copies, repeats and look-ups are answered at once", async (t) => {
  const url = await postgres.database();
  const [user, elsewhere] = [annAt(t, url, {}, { max: 3 }), annAt(t, url)];
  await user.post("done");
  const held = Object.fromEntries(["a", "b", "far", "queued"].map((key) => [key, gate()]));
  const running = [user.post("a", held.a.work), user.post("b", held.b.work), elsewhere.post("far", held.far.work)];
  await Promise.all([held.a.started, held.b.started, held.far.started]);
  running.push(user.post("queued", held.queued.work));
  await until(async () => (await user.status("queued")).status === 202);
  for (const key of Object.keys(held)) {
    assert.deepEqual([(await settles(user.post(key))).status, (await user.status(key)).status], [409, 202], key);
  }
  assert.deepEqual([(await user.post("done")).status, user.runs], [201, 3]);
  for (const { go } of Object.values(held)) go();
  for (const answer of await Promise.all(running)) assert.equal(answer.status, 201);
});

test("a pool of one connection serves", async (t) => {
  const user = annAt(t, await postgres.database(), {}, { max: 1 });
  for (const answer of await Promise.all([..."abc"].map((key) => user.post(key)))) assert.equal(answer.status, 201);
});

test("a commit that is lost, or whose reply is, is unknown until a look-up or a repeat", async (t) => {
  const url = await postgres.database();
  const [sql, tap] = [await postgresTools(url), await startTap(t, url)];
  const user = annAt(t, tap.url);
  for (const [fault, found] of Object.entries({ "lose it": 404, "lose its reply": 200 })) {
    await sql.clear();
    tap.meddle = (text) => text.includes("COMMIT") && fault;
    const answer = await user.post(fault, book);
    assert.deepEqual([await stateOf(answer), answer.headers.get("x-should-retry")], [[502, "unknown"], null]);
    assert.equal((await user.once(fault, () => 7)).state, "unknown");
    tap.meddle = () => {};
    await until(async () => (await user.status(fault)).status === found);
    assert.deepEqual([(await user.post(fault, book)).status, await sql.count()], [201, 1]);
    assert.equal((await user.once(fault, () => 7)).replayed, found === 200);
  }
});

test("with no transaction, a lost reply to the claim or to the result changes nothing", async (t) => {
  const tap = await startTap(t, await postgres.database());
  const user = annAt(t, tap.url, { transaction: false });
  await user.status("makes the table");
  const losses = new Set(["INSERT", 'UPDATE "public"']);
  tap.meddle = (text) => [...losses].some((word) => text.includes(word) && losses.delete(word)) && "lose its reply";
  assert.deepEqual([(await user.post("a")).status, (await user.status("a")).status], [201, 200]);
  assert.deepEqual([user.runs, user.errors, losses.size], [1, [], 0]);
});

test("a process that freezes in its transaction loses the key after leaseMs", async (t) => {
  const url = await postgres.database();
  const [sql, tap] = [await postgresTools(url), await startTap(t, url)];
  tap.meddle = (text) => text.includes("DO UPDATE") && "stall";
  const [frozen, other] = [annAt(t, tap.url, { leaseMs: 500 }).post("a", book), annAt(t, url)];
  await until(() => tap.resume);
  await until(async () => (await other.post("a", book)).status === 201);
  assert.deepEqual([await stateOf(frozen), await sql.count()], [[500, "failed"], 1]);
});

test("a long statement is not silence, and one that the handler let fail cannot commit", async (t) => {
  const user = annAt(t, await postgres.database(), { leaseMs: 400 });
  assert.equal((await user.post("slow", (_, { tx }) => tx.query("SELECT pg_sleep(1)").then(booked))).status, 201);
  assert.deepEqual(await stateOf(user.post("bad", (_, { tx }) => tx.query("SELECT 1/0").catch(booked))), [
    500,
    "failed",
  ]);
});

for (const transaction of [false, true]) {
  const how = `${transaction ? "with" : "without"} transactions`;

  test(`slow or out of connections, nothing runs and the key stays free, ${how}`, async (t) => {
    const url = await postgres.database();
    const { pool, ledger } = connect(t, url, { max: 2 });
    const user = userOf(ledger, { transaction, leaseMs: 100 });
    await user.status("makes the table");
    async function lockTheTable() {
      const client = new pg.Client(url);
      await client.connect();
      await client.query("BEGIN; LOCK resilient_fetch_ledger");
      return () => client.end();
    }
    async function takeThePool() {
      const clients = [await pool.connect(), await pool.connect()];
      return () => clients.forEach((client) => client.release());
    }
    for (const hinder of [lockTheTable, takeThePool]) {
      const relent = await hinder();
      const [answer, looked, work] = await Promise.all([user.post("a"), user.status("a"), user.once("a", fails)]);
      assert.deepEqual([await stateOf(answer), looked.status, work.state], [[502, "unknown"], 502, "unknown"]);
      assert.match(user.errors.at(-1), /waited 1000 ms for PostgreSQL/);
      await relent();
      await until(() => pool.idleCount === pool.totalCount && pool.waitingCount === 0);
      assert.deepEqual([await keysIn(url), user.runs], [0, 0]);
    }
  });

  test(`a new key costs two more round trips, and no statement's text holds a value, ${how}`, async (t) => {
    const url = await postgres.database();
    const tap = await startTap(t, url);
    const { pool, ledger } = connect(t, tap.url);
    const [user, texts] = [userOf(ledger, { transaction, scope: "secret scope" }), []];
    await user.post("first");
    await until(() => pool.idleCount === pool.totalCount);
    const original = pg.Client.prototype.query;
    t.mock.method(pg.Client.prototype, "query", function (statement, ...rest) {
      const { text = statement } = statement;
      if (!text.includes("SKIP LOCKED")) texts.push(text);
      return original.call(this, statement, ...rest);
    });
    await user.post("secret key", () => new Response("secret", { headers: { "set-cookie": "secret" } }));
    // A handler's own transaction would have a BEGIN and a COMMIT.
    assert.equal(texts.length, transaction ? 4 : 2);
    assert.doesNotMatch(texts.join(), /secret/);
    assert.doesNotMatch(JSON.stringify(await query(url, "SELECT * FROM resilient_fetch_ledger")), /secret/);
  });

  test(`statements are prepared, until the app discards them, ${how}`, async (t) => {
    const url = await postgres.database();
    const { pool } = connect(t, url, { max: 1 });
    const user = userOf(postgresLedger(pool, { schema: `O'Brien "$2" \\' $1` }), { transaction });
    const prepared = async () => (await pool.query("SELECT FROM pg_prepared_statements")).rowCount;
    for (const key of "ab") assert.equal((await user.post(key)).status, 201);
    assert.equal(await prepared(), transaction ? 3 : 2);
    for (const key of "cda") {
      await pool.query("DISCARD ALL");
      assert.equal((await user.post(key)).status, 201);
    }
    assert.deepEqual([await prepared(), user.runs, user.errors], [0, 4, []]);
  });

  test(`behind PgBouncer no statement is prepared, ${how}`, async (t) => {
    const { pool, ledger } = connect(t, await startPgBouncer(t, await postgres.database()), { max: 1 });
    const user = userOf(ledger, { transaction });
    assert.equal((await user.post("a")).status, 201);
    assert.equal((await pool.query("SELECT FROM pg_prepared_statements")).rowCount, 0);
  });

  test(`claims delete a backlog of expired keys, a batch at a time, ${how}`, async (t) => {
    const url = await postgres.database();
    await query(url, POSTGRES_SCHEMA);
    await query(
      url,
      "INSERT INTO resilient_fetch_ledger SELECT i, 1, 'applied', '', '', 0, 0 FROM generate_series(1, 1200) i",
    );
    const user = annAt(t, url, { transaction });
    for (const left of [701, 202, 3]) {
      await user.post(`${left}`);
      await until(async () => (await keysIn(url)) === left);
    }
  });
}

test("a role that cannot make the table says so, and works once a migration has", async (t) => {
  const url = await postgres.database();
  await query(url, "CREATE ROLE app LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
  const user = annAt(t, url.replace("test@", "app@"));
  assert.deepEqual([(await user.post("a")).status, user.runs], [502, 0]);
  assert.match(user.errors.join(), /permission denied/);
  await query(url, `${POSTGRES_SCHEMA} GRANT SELECT, INSERT, UPDATE, DELETE ON resilient_fetch_ledger TO app`);
  assert.equal((await user.post("a")).status, 201);
});

test("the ledgers of two schemas do not meet", async (t) => {
  const [url, held] = [await postgres.database(), gate()];
  await query(url, "CREATE SCHEMA other");
  const first = annAt(t, url).post("a", held.work);
  await held.started;
  assert.equal((await annAt(t, url, {}, { options: "-c search_path=other" }).post("a")).status, 201);
  held.go();
  await first;
});

test("the app's isolation level and type parsers hold, and its clock does not count", async (t) => {
  const url = await postgres.database();
  const sql = await postgresTools(url);
  const types = { getTypeParser: (oid, format) => (oid === 20 ? BigInt : pg.types.getTypeParser(oid, format)) };
  const settings = { types, options: "-c default_transaction_isolation=serializable" };
  const users = [1, 2, 3].map(() => annAt(t, url, {}, settings));
  for (let key = 0; key < 20; key++) await Promise.all(users.map((user) => user.post(`${key}`, book)));
  const level = await users[0].once("level", async ({ tx }) => (await tx.query("SHOW transaction_isolation")).rows);
  assert.deepEqual([await sql.count(), level.value], [20, [{ transaction_isolation: "serializable" }]]);
  t.mock.method(Date, "now", () => 4e12);
  assert.equal((await users[0].status("0")).status, 200);
});

test("a wrong argument is a TypeError that names it", async (t) => {
  const user = annAt(t, postgres.url);
  const cyclic = [];
  cyclic.push(cyclic);
  for (const key of [undefined, "", [], 7, [undefined], [NaN], [1n], [new Map()], [new Date(NaN)], [fails], cyclic]) {
    await assert.rejects(user.once(key, fails), { name: "TypeError", message: /"key" must be/ });
  }
  for (const [name, value] of Object.entries({ waitMs: -1, transaction: "yes", scope: "", maxRequestBytes: 1 })) {
    await assert.rejects(user.once("a", fails, { [name]: value }), { name: "TypeError", message: new RegExp(name) });
  }
  await assert.rejects(userOf(connect(t, postgres.url).pool).post("a"), /the ledger must be a postgresLedger/);
  for (const wrong of [undefined, postgres.url, new pg.Client()]) {
    assert.throws(() => postgresLedger(wrong), /takes a pg Pool/);
    assert.throws(() => sqliteLedger(wrong), /takes a DatabaseSync/);
  }
});

test("a crash of the database fails the open transaction, runs nothing while it lasts, and then is over", async (t) => {
  const url = await postgres.database();
  const [sql, user, held] = [await postgresTools(url), annAt(t, url), gate(booked, book)];
  await Promise.all([user.post("done", book), user.status("leaves a connection idle")]);
  const open = user.post("a", held.work);
  await held.started;
  await postgres.crash();
  assert.deepEqual(await stateOf(open), [500, "failed"]);
  for (const answer of [user.post("b"), user.status("done")]) assert.deepEqual(await stateOf(answer), [502, "unknown"]);
  await postgres.start();
  for (const key of ["done", "a"]) assert.equal((await user.post(key, book)).status, 201);
  assert.deepEqual([await sql.count(), user.runs], [2, 3]);
});
