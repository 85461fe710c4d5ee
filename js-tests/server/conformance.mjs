// What a ledger with transactions must do beyond `checkLedger`'s cases, and that suite's actors for the other tests.
// It needs no test runner, so that it runs in workerd, Deno and Bun.

import assert from "node:assert/strict";
import * as server from "resilient-fetch/server";
import { checkLedger } from "resilient-fetch/testing";
import * as actors from "../../pkg-template/testing/ledger/actors.ts";

export const { booked, fails, gate, shown, sleep, stateOf } = actors;

/** A new user of `ledger`. `runs` counts the handlers and work that it has started. */
export const userOf = (ledger, defaults) => actors.userOf(server, ledger, defaults);

const summary = ({ state, value, replayed }) => [state, value, replayed];

/** These get `{ run(tx, sql), count() }` too, for a table `bookings (room)` that starts empty. */
const insert = (sql, tx) => sql.run(tx, "INSERT INTO bookings (room) VALUES (1)");
const booking =
  (sql, then = booked) =>
  async (request, { tx }) => (await insert(sql, tx), then(request, { tx }));

const IN_A_TRANSACTION = {
  async "a throw, an error answer or a broken body rolls back and frees the key"(user, sql) {
    const broken = () => new Response(new ReadableStream({ pull: fails }));
    for (const [then, expected] of [
      [fails, [500, "failed"]],
      [() => new Response("oops", { status: 503 }), [503, "failed"]],
      [() => new Response("taken", { status: 409 }), [409, null]],
      [() => "no response", [500, "failed"]],
      [broken, [500, "failed"]],
    ]) {
      assert.deepEqual(await stateOf(user.post("a", booking(sql, then))), expected);
      assert.deepEqual([await sql.count(), (await user.status("a")).status], [0, 404]);
    }
    assert.deepEqual([(await user.post("a", booking(sql))).status, await sql.count()], [201, 1]);
  },

  async "a redirect commits"(user, sql) {
    await user.post(
      "a",
      booking(sql, () => Response.redirect("http://127.0.0.1/done", 302)),
    );
    assert.deepEqual([await stateOf(user.status("a")), await sql.count()], [[200, "succeeded"], 1]);
  },

  async "a commit that fails is a failure"(user, sql) {
    async function orphan(_, { tx }) {
      await sql.run(tx, "INSERT INTO bookings (room, parent) VALUES (1, 404)");
      return booked();
    }
    assert.deepEqual(await stateOf(user.post("a", orphan)), [500, "failed"]);
    assert.match(user.errors.join(), /foreign key/i);
    assert.deepEqual([(await user.post("a", booking(sql))).status, await sql.count()], [201, 1]);
  },

  async "silence rolls back, and what the handler writes afterwards goes nowhere"(user, sql) {
    const late = Promise.withResolvers();
    const silent = gate((_, { tx }) => (late.resolve((async () => insert(sql, tx))()), booked()));
    assert.deepEqual(await stateOf(user.post("a", booking(sql, silent.work), { leaseMs: 300 })), [500, "failed"]);
    const next = gate();
    const again = user.post("a", booking(sql, next.work));
    await next.started;
    silent.go();
    await assert.rejects(late.promise, /tx was used after/);
    next.go();
    assert.deepEqual([(await again).status, await sql.count()], [201, 1]);
  },

  async "a handler that keeps using tx may take longer than its lease and its key's life"(user, sql) {
    async function busy(_, { tx }) {
      for (let turn = 0; turn < 24; turn++) await sql.run(tx, "SELECT 1").then(() => sleep(50));
      return booked();
    }
    assert.equal((await user.post("a", booking(sql, busy), { leaseMs: 900, ttlMs: 1 })).status, 201);
    assert.equal(await sql.count(), 1);
  },

  async "a handler that ends the transaction itself is never called failed, or run again"(user, sql) {
    for (const [ending, then] of [
      ["COMMIT", fails],
      ["ROLLBACK", booked],
    ]) {
      const wayward = async (_, { tx }) => (await sql.run(tx, ending), await insert(sql, tx), then());
      assert.deepEqual(await stateOf(user.post(ending, wayward)), [502, "unknown"]);
      assert.deepEqual(await stateOf(user.post(ending, wayward)), [502, "unknown"]);
      assert.match(user.errors.at(-1), /SAVEPOINT/);
    }
    assert.equal(await sql.count(), 2);
  },

  async "one rollback takes nothing from the requests beside it"(user, sql) {
    const keys = Array.from({ length: 30 }, (_, index) => index);
    const send = (index) =>
      index % 3 === 0
        ? user.post(`${index}`, booked, { transaction: false })
        : user.post(
            `${index}`,
            booking(sql, () => sleep(2).then(index % 3 === 1 ? fails : booked)),
          );
    await Promise.all(keys.map(send));
    for (const index of keys) assert.equal((await user.status(`${index}`)).status, index % 3 === 1 ? 404 : 200);
    assert.equal(await sql.count(), 10);
  },

  async "a request with no transaction does not run beside one that has, nor the reverse"(user) {
    for (const transaction of [true, false]) {
      const held = gate();
      const first = user.post(`${transaction}`, held.work, { transaction });
      await held.started;
      assert.equal((await user.post(`${transaction}`, booked, { transaction: !transaction })).status, 409);
      held.go();
      assert.equal((await first).status, 201);
    }
  },

  async "work that throws is failed, and a waiting call then runs its own"(user, sql) {
    const held = gate(fails, ({ tx }) => insert(sql, tx));
    const first = user.once("a", held.work);
    await held.started;
    const second = user.once("a", async ({ tx }) => (await insert(sql, tx), 7));
    await sleep(20);
    held.go();
    assert.deepEqual([(await first).state, summary(await second)], ["failed", ["succeeded", 7, false]]);
    assert.equal(await sql.count(), 1);
  },
};

const BOOKINGS = `CREATE TABLE bookings (
  room integer, id integer UNIQUE, parent integer REFERENCES bookings (id) DEFERRABLE INITIALLY DEFERRED)`;

/** Every case that `ledger` fails. `sql` is for one that has transactions. */
export async function failuresOf(ledger, sql) {
  const { failures } = await checkLedger(() => ledger);
  for (const [name, run] of Object.entries(sql ? IN_A_TRANSACTION : WITHOUT_TRANSACTIONS)) {
    await sql?.clear();
    await run(userOf(ledger, { transaction: true }), sql).catch((error) => failures.push(`${name}: ${error.stack}`));
  }
  return failures;
}

const WITHOUT_TRANSACTIONS = {
  async "a transaction is a TypeError"(user) {
    const refusal = { name: "TypeError", message: /"transaction" needs/ };
    await assert.rejects(user.post("a"), refusal);
    await assert.rejects(user.once("a", fails), refusal);
  },
};

export function sqliteTools(db) {
  db.exec(`PRAGMA foreign_keys = ON; ${BOOKINGS}`);
  return {
    run: async (tx, text) => tx.prepare(text).all(),
    count: () => db.prepare("SELECT count(*) AS count FROM bookings").get().count,
    clear: () => db.exec("DELETE FROM bookings"),
  };
}

/** `pool` needs only a `query` that gives `{ rows }`. */
export async function poolTools(pool) {
  await pool.query(BOOKINGS);
  return {
    run: (tx, text) => tx.query(text),
    count: async () => (await pool.query("SELECT FROM bookings")).rows.length,
    clear: () => pool.query("DELETE FROM bookings"),
  };
}
