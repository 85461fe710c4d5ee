// What every ledger must do. It needs no test runner, so that the same cases run in workerd, Deno and Bun.

import assert from "node:assert/strict";
import { ResilientFetch } from "resilient-fetch";
import { idempotent, once } from "resilient-fetch/server";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const booked = () => Response.json({ booking: 7 }, { status: 201, headers: { location: "/bookings/7" } });

export async function shown(pending) {
  const response = await pending;
  return [response.status, response.headers.get("x-job-state"), await response.text()];
}

export const stateOf = async (pending) => (await shown(pending)).slice(0, 2);

/** A new user of `ledger`. `runs` counts the handlers and work that it has started. */
export function userOf(ledger, defaults) {
  const common = { scope: crypto.randomUUID(), onError: (error) => user.errors.push(error.message), ...defaults };
  const counted =
    (work) =>
    (...args) => (user.runs++, work(...args));
  const user = {
    runs: 0,
    errors: [],
    post(key, handler = booked, { body = "room 1", path = "/book", ...options } = {}) {
      const init = {
        method: "POST",
        body,
        duplex: "half",
        headers: key === undefined ? {} : { "idempotency-key": key },
      };
      return idempotent(ledger, new Request(`http://127.0.0.1${path}`, init), counted(handler), {
        ...common,
        ...options,
      });
    },
    status: (key, options) => idempotent.status(ledger, key, { ...common, ...options }),
    once: (key, work, options) => once(ledger, { ...common, key, ...options }, counted(work)),
  };
  return user;
}

/** Work that says when it has `started`, and then waits until it is told to `go`. */
export function gate(then = booked, first = () => {}) {
  const [start, go] = [Promise.withResolvers(), Promise.withResolvers()];
  async function work(...args) {
    await first(...args);
    start.resolve();
    await go.promise;
    return then(...args);
  }
  return { started: start.promise, go: go.resolve, work };
}

export function fails() {
  throw new Error("it broke");
}

const summary = ({ state, value, replayed }) => [state, value, replayed];

/** With or without `transaction`. */
export const ALWAYS = {
  async "the handler runs once, and repeats and look-ups get its answer"(user) {
    assert.deepEqual(await stateOf(user.status("a")), [404, null]);
    const echo = async (request) => new Response(await request.text(), { status: 201, headers: { location: "/7" } });
    assert.deepEqual(await shown(user.post("a", echo)), [201, null, "room 1"]);
    const again = await user.post('"a"');
    assert.deepEqual([again.headers.get("location"), again.headers.get("idempotent-replayed")], ["/7", "true"]);
    assert.deepEqual(await shown(again), [201, "succeeded", "room 1"]);
    assert.deepEqual(await shown(user.status("a")), [200, "succeeded", "room 1"]);
    assert.deepEqual([user.runs, user.errors], [1, []]);
  },

  async "of 30 copies at once one runs, and the rest hear that while it does"(user) {
    const [held, seen] = [gate(), []];
    const copies = Array.from({ length: 30 }, async () => seen.push(await stateOf(user.post("a", held.work))));
    await held.started;
    for (let tries = 0; seen.length < 29 && tries < 1000; tries++) await sleep(5);
    assert.deepEqual(await stateOf(user.status("a")), [202, "pending"]);
    held.go();
    await Promise.all(copies);
    assert.deepEqual(seen, [...Array.from({ length: 29 }, () => [409, "pending"]), [201, null]]);
    assert.equal(user.runs, 1);
  },

  async "repeats at once all get the answer"(user) {
    await user.post("a");
    const repeats = await Promise.all(Array.from({ length: 20 }, () => stateOf(user.post("a"))));
    assert.deepEqual(new Set(repeats.map(String)), new Set(["201,succeeded"]));
  },

  async "another body or path under a used key is a 422"(user) {
    await user.post("a");
    for (const change of [{ body: "room 2" }, { path: "/book?x=1" }]) {
      assert.deepEqual(await stateOf(user.post("a", booked, change)), [422, "failed"]);
    }
    assert.equal(user.runs, 1);
  },

  async "a bad key or an oversized body is refused, and an endless one is not read"(user) {
    const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1000)) });
    assert.equal((await user.post("a", booked, { body: endless, maxRequestBytes: 5000 })).status, 413);
    for (const key of [undefined, "k".repeat(256)]) assert.equal((await user.post(key)).status, 400);
    assert.deepEqual([user.runs, (await user.status("a")).status], [0, 404]);
  },

  async "any key, scope and bytes are kept as they are, and scopes never meet"(user) {
    const [key, bytes] = ["'); SELECT $1, ? --\\", Uint8Array.from({ length: 256 }, (_, byte) => byte)];
    const scopes = ["o'brien\0", "o'brien", "Hà 🛏", "\ud800"].map((name) => name + crypto.randomUUID());
    for (const scope of scopes) {
      assert.equal((await user.status(key, { scope })).status, 404);
      await user.post(key, () => new Response(bytes), { scope, body: bytes });
      assert.deepEqual(new Uint8Array(await (await user.status(key, { scope })).arrayBuffer()), bytes);
    }
  },

  async "an empty, a huge and an accepted answer are all remembered"(user) {
    await user.post("empty", () => new Response(null, { status: 204 }));
    await user.post("accepted", () => new Response("soon", { status: 202 }));
    assert.equal((await (await user.post("huge", () => new Response("x".repeat(2e6)))).text()).length, 2e6);
    for (const key of ["empty", "huge"]) assert.deepEqual(await shown(user.post(key)), [204, "succeeded", ""]);
    assert.deepEqual([await shown(user.status("accepted")), user.runs], [[202, "pending", "soon"], 3]);
  },

  async "a refusal frees the key, for a corrected request too"(user) {
    assert.deepEqual(await shown(user.post("a", () => new Response("taken", { status: 409 }))), [409, null, "taken"]);
    assert.equal((await user.status("a")).status, 404);
    assert.equal((await user.post("a", booked, { body: "room 2" })).status, 201);
  },

  async "a key expires"(user) {
    await user.post("a", booked, { ttlMs: 1 });
    await sleep(20);
    assert.equal((await user.status("a")).status, 404);
    assert.deepEqual(await stateOf(user.post("a", booked, { body: "room 2" })), [201, null]);
    assert.equal((await user.status("a")).status, 200);
  },

  async "once gives the first result, through JSON, whatever the order of the key's properties"(user) {
    const work = () => ({ at: new Date(0), gone: undefined });
    const value = { at: "1970-01-01T00:00:00.000Z" };
    assert.deepEqual(summary(await user.once(["t", { a: 1, b: [{ c: 2, d: 3 }] }], work)), ["succeeded", value, false]);
    assert.deepEqual(summary(await user.once(["t", { b: [{ d: 3, c: 2 }], a: 1 }], fails)), ["succeeded", value, true]);
    for (const [key, result] of [
      ["t", undefined],
      [["t"], null],
      ['["t"]', 0],
    ]) {
      assert.deepEqual(summary(await user.once(key, () => result)), ["succeeded", result, false]);
      assert.deepEqual(summary(await user.once(key, fails)), ["succeeded", result, true]);
    }
  },

  async "once's key differs by scope, and no request can reach its row"(user) {
    const { value: key } = await user.once("a", (given) => given.key);
    assert.notEqual((await user.once("a", (given) => given.key, { scope: crypto.randomUUID() })).value, key);
    for (const id of ["a", key]) assert.equal((await user.status(id)).status, 404);
  },

  async "a concurrent once waits for the result, up to waitMs"(user) {
    const held = gate(() => 7);
    const first = user.once("a", held.work);
    await held.started;
    const waiting = user.once("a", fails);
    assert.deepEqual(summary(await user.once("a", fails, { waitMs: 30 })), ["pending", undefined, false]);
    held.go();
    assert.deepEqual((await Promise.all([first, waiting])).map(summary), [
      ["succeeded", 7, false],
      ["succeeded", 7, true],
    ]);
  },

  async "a result that cannot be kept is still a success, and says so"(user) {
    for (const [key, result] of Object.entries({ big: "x".repeat(2e6), odd: 1n })) {
      assert.equal((await user.once(key, () => result)).value, key === "big" ? result : undefined);
      const again = await user.once(key, fails);
      assert.deepEqual(summary(again), ["succeeded", undefined, true]);
      assert.match(again.message, /not kept/);
    }
  },
};

const refusedAs = (jobId) =>
  new ResilientFetch({ fetch: async () => new Response("", { status: 400 }) })
    .fetch("http://127.0.0.1/", { method: "POST", jobId })
    .then((response) => Promise.reject(new Error("refused", { cause: response })));

export const UNDER_A_LEASE = {
  async "a handler that throws or answers 500 is not run again"(user) {
    assert.deepEqual(await stateOf(user.post("threw", fails)), [502, "unknown"]);
    assert.deepEqual(await stateOf(user.post("threw")), [502, "unknown"]);
    await user.post("500", () => new Response("oops", { status: 500 }));
    assert.deepEqual(await shown(user.post("500")), [500, "unknown", "oops"]);
    assert.deepEqual(await stateOf(user.status("500")), [502, "unknown"]);
    assert.deepEqual([user.runs, user.errors], [2, ["it broke"]]);
  },

  async "a slow handler keeps its lease"(user) {
    const held = gate();
    const first = user.post("a", held.work, { leaseMs: 900 });
    await held.started;
    await sleep(1100);
    assert.deepEqual(await stateOf(user.status("a")), [202, "pending"]);
    held.go();
    await first;
    assert.equal((await user.status("a")).status, 200);
  },

  async "work that throws is unknown for good, unless its own job failed"(user) {
    for (const [key, work] of Object.entries({ threw: fails, other: () => refusedAs("another job") })) {
      assert.equal((await user.once(key, work)).state, "unknown");
      assert.equal((await user.once(key, () => 7)).state, "unknown");
    }
    assert.equal((await user.once("own", ({ key }) => refusedAs(key))).state, "failed");
    assert.deepEqual([summary(await user.once("own", () => 7)), user.runs], [["succeeded", 7, false], 4]);
  },
};

/** These get `{ run(tx, sql), count() }` too, for a table `bookings (room)` that starts empty. */
const insert = (sql, tx) => sql.run(tx, "INSERT INTO bookings (room) VALUES (1)");
const booking =
  (sql, then = booked) =>
  async (request, { tx }) => (await insert(sql, tx), then(request, { tx }));

export const IN_A_TRANSACTION = {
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

/** Each case as `[name, run]`. `sql` is for a ledger that has transactions. */
export function casesFor(ledger, sql) {
  const each = (cases, prefix, options) =>
    Object.entries(cases).map(([name, run]) => [
      prefix + name,
      async () => (await sql?.clear(), run(userOf(ledger, options), sql)),
    ]);
  const plain = each({ ...ALWAYS, ...UNDER_A_LEASE }, "");
  if (sql) return [...plain, ...each({ ...ALWAYS, ...IN_A_TRANSACTION }, "in a transaction, ", { transaction: true })];
  const refusal = { name: "TypeError", message: /"transaction" needs/ };
  const user = userOf(ledger, { transaction: true });
  async function refuses() {
    await assert.rejects(user.post("a"), refusal);
    await assert.rejects(user.once("a", fails), refusal);
  }
  return [...plain, ["a transaction is a TypeError", refuses]];
}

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

/** For a host with no test runner: how many cases passed, and why the others did not. */
export async function runAll(cases) {
  const failures = [];
  for (const [name, run] of cases) await run().catch((error) => failures.push(`${name}: ${error.stack}`));
  return { passed: cases.length - failures.length, failures };
}
