// What a client is told, against what is in the database, for handlers that throw, redirect and stream.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { after, test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { stream as streamBytes, streamSSE, streamText } from "hono/streaming";
import { ResilientFetch } from "resilient-fetch";
import { idempotent, memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { until } from "../support/expect.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { seeded } from "../support/random.mjs";
import { quick } from "../support/server.mjs";
import { fails, gate, shown, sqliteTools, stateOf } from "./conformance.mjs";
import { ERROR_HANDLERS, ERRORS, FRAMEWORKS, SoldOut } from "./scripted.mjs";
import { connect, listen, postgresTools } from "./setup.mjs";

// The Node adapter logs each body that fails.
console.error = () => {};

const postgres = await startPostgres({ after });
const [WRITE, EVENT, TEXT] = [["write"], ["part", "text/event-stream"], ["part", "text/plain"]];
const INSERT = "INSERT INTO bookings (room) VALUES (1)";

function onSqlite() {
  const db = new DatabaseSync(":memory:");
  return { ledger: sqliteLedger(db), outside: db, sql: sqliteTools(db) };
}

async function onPostgres(t) {
  const url = await postgres.database();
  const { ledger, pool } = connect(t, url);
  return { ledger, outside: pool, sql: await postgresTools(url) };
}

/** An app whose handler plays `steps`. */
async function start(t, framework, steps, { errorHandler = "none", store = onSqlite(), ...given } = {}) {
  const { ledger, outside, sql } = store;
  const options = {
    scope: crypto.randomUUID(),
    onError() {},
    isRefusal: (error) => error instanceof SoldOut,
    ...given,
  };
  // A handler that hangs for ever would renew its lease for ever.
  const hang = () => new Promise((_, reject) => t.after(() => reject(new Error("the test is over"))));
  const tools = { hang, write: (tx) => sql.run(tx ?? outside, INSERT), sql: (tx, text) => tx && sql.run(tx, text) };
  const scene = {
    ledger,
    options,
    tools,
    errorHandler: ERROR_HANDLERS[errorHandler],
    steps: () => (app.runs++, steps),
  };
  const url = await listen(t, FRAMEWORKS[framework](scene));
  const app = {
    runs: 0,
    rows: sql.count,
    post: (init) =>
      fetch(`${url}/book`, { method: "POST", headers: { "idempotency-key": "a" }, redirect: "manual", ...init }),
    lookUp: async () => (await fetch(`${url}/status/a`)).status,
    send: (init) =>
      new ResilientFetch(quick).send(`${url}/book`, { method: "POST", jobId: "a", lookup: "/status/{jobId}", ...init }),
  };
  return app;
}

const REFUSALS = ["httpError", "httpException", "zod", "joi", "own"];

for (const framework of Object.keys(FRAMEWORKS)) {
  const isBare = framework === "idempotent";

  test(`${framework}: a throw leaves doubt, whatever the app answers`, async (t) => {
    for (const errorHandler of Object.keys(ERROR_HANDLERS)) {
      for (const kind of ["plain", "sdk", "busy"]) {
        const app = await start(t, framework, [WRITE, ["throw", kind]], { errorHandler });
        const statuses = [(await app.post()).status, (await app.post()).status].map((it) => it === 500 || it === 502);
        assert.deepEqual([statuses, await app.lookUp(), app.runs], [[true, true], 502, 1], `${errorHandler} ${kind}`);
      }
    }
  });

  test(`${framework}: a refusal frees the key if it is answered with a 4xx`, async (t) => {
    for (const kind of REFUSALS) {
      // With no framework around it, nothing answers a validator's error.
      const isAnswered = !isBare || !["zod", "joi"].includes(kind);
      const app = await start(t, framework, [["throw", kind]], { errorHandler: "always400" });
      const status = isBare ? (ERRORS[kind]().status ?? 400) : 400;
      assert.deepEqual([(await app.post()).status, await app.lookUp()], isAnswered ? [status, 404] : [502, 502], kind);
      if (isBare) continue;
      const other = await start(t, framework, [["throw", kind]], { errorHandler: "always500" });
      assert.deepEqual([(await other.post()).status, await other.lookUp()], [500, 502], kind);
    }
  });

  test(`${framework}: a throw in mid-answer is never a whole answer, and undoes a transaction`, async (t) => {
    for (const part of [TEXT, EVENT]) {
      for (const transaction of [true, false]) {
        const steps = [WRITE, part, ["pause", 5], ["throw", "httpError"]];
        const app = await start(t, framework, steps, { transaction, errorHandler: "always200" });
        const [status] = await shown(app.post()).catch(() => ["cut"]);
        assert.ok(status === "cut" || (status >= 500 && part === TEXT), `${status}`);
        assert.deepEqual([await app.rows(), await app.lookUp()], transaction ? [0, 404] : [1, 502]);
      }
    }
  });

  test(`${framework}: an event stream commits at its end, and its events renew the lease`, async (t) => {
    const held = gate(() => {});
    const beats = Array.from({ length: 14 }, () => [EVENT, ["pause", 100]]).flat();
    const steps = [WRITE, EVENT, ["wait", held.work], ...beats, WRITE, ["answer"]];
    const app = await start(t, framework, steps, { transaction: true, leaseMs: 1000, store: await onPostgres(t) });
    const response = await app.post();
    assert.equal(response.headers.get("x-job-commit"), "pending");
    assert.match(response.headers.get("access-control-expose-headers"), /x-job-commit/);
    const reader = response.body.values();
    await reader.next();
    assert.deepEqual([await app.lookUp(), await app.rows()], [202, 0]);
    held.go();
    await Array.fromAsync(reader);
    assert.deepEqual([await app.lookUp(), await app.rows()], [200, 2]);
  });

  test(`${framework}: a caller who leaves a stream undoes a transaction, and nothing else`, async (t) => {
    for (const transaction of [true, false]) {
      const app = await start(t, framework, [WRITE, EVENT, ["hang"]], { transaction });
      await (await app.post()).body.cancel();
      await until(async () => (await app.lookUp()) !== 202);
      assert.deepEqual([await app.rows(), await app.lookUp()], transaction ? [0, 404] : [1, 200]);
    }
  });

  test(`${framework}: a 307 frees the key, and a transaction's 302 counts only after a write`, async (t) => {
    for (const store of [onSqlite(), await onPostgres(t)]) {
      for (const [steps, transaction, expected] of [
        [[["redirect", 307]], false, [0, 404]],
        [[WRITE, ["redirect", 308]], true, [0, 404]],
        [[["redirect", 302]], true, [0, 404]],
        [
          [
            ["sql", "SELECT * FROM bookings"],
            ["redirect", 301],
          ],
          true,
          [0, 404],
        ],
        [[WRITE, ["redirect", 302]], true, [1, 200]],
      ]) {
        const app = await start(t, framework, steps, { transaction, store });
        assert.equal((await app.post()).status, steps.at(-1)[1]);
        assert.deepEqual([await app.rows(), await app.lookUp()], expected, JSON.stringify(steps));
      }
    }
  });

  test(`${framework}: no drawn handler doubles a write, halves a transaction or gets a false verdict`, async (t) => {
    const seen = new Set();
    const seeds = Array.from({ length: 120 }, (_, index) => index + 1000 * Object.keys(FRAMEWORKS).indexOf(framework));
    async function tryEach() {
      for (let seed; (seed = seeds.pop()) !== undefined;) {
        const { steps, effect, ...options } = draw(seed);
        const app = await start(t, framework, steps, { ...options, leaseMs: 400 });
        const { state } = await app.send({ effect, deadlineMs: 1000, settleMs: 100 });
        // This connection would show the rows of a transaction that is still open.
        if (options.transaction) await until(async () => (await app.lookUp()) !== 202);
        const rows = await app.rows();
        seen.add(state);
        if (refusesAfterWriting(steps, options, isBare)) continue;
        const story = `seed ${seed}: ${state} with ${rows} rows, ${JSON.stringify({ steps, effect, ...options })}`;
        const writes = steps.filter((step) => step === WRITE).length;
        // A transaction that the handler has ended by itself is none.
        const isAtomic = options.transaction && !steps.some(([name]) => name === "sql");
        assert.ok(rows <= writes && (!isAtomic || rows === 0 || rows === writes), story);
        if (state === "succeeded") assert.ok(rows === writes && !steps.some(([name]) => name === "throw"), story);
        if (state === "failed") assert.equal(rows, 0, story);
      }
    }
    const workers = await Promise.allSettled(Array.from({ length: 20 }, tryEach));
    assert.deepEqual(
      workers.flatMap(({ reason }) => reason?.message ?? []),
      [],
    );
    assert.ok(["succeeded", "failed", "unknown"].every((state) => seen.has(state)));
  });
}

function draw(seed) {
  const random = seeded(Math.imul(seed, 2_654_435_761));
  const pick = (items) => items[Math.floor(random() * items.length)];
  const middle = () => pick([WRITE, WRITE, WRITE, ["header"], TEXT, EVENT, ["pause", 2], ["sql", "ROLLBACK"]]);
  const thrown = () => ["throw", pick(Object.keys(ERRORS))];
  const ending = pick([
    ["answer", 201],
    ["answer", pick([201, 400, 500])],
    ["redirect", pick([301, 302, 303, 307])],
    thrown(),
    thrown(),
    pick([thrown(), ["hang"]]),
  ]);
  return {
    steps: [...Array.from({ length: pick([1, 2, 3, 4]) }, middle), ending],
    errorHandler: pick(Object.keys(ERROR_HANDLERS)),
    transaction: random() < 0.5,
    effect: pick(["write", "idempotent"]),
  };
}

/** The one case in which a ledger is told a lie. */
function refusesAfterWriting(steps, { transaction, errorHandler }, isBare) {
  if (transaction || !steps.includes(WRITE) || steps.some(([name]) => name === "part")) return false;
  const [name, argument] = steps.at(-1);
  if (name !== "throw") return argument === 400 || argument === 307;
  if (isBare) return ["httpError", "httpException", "own"].includes(argument);
  const isAnswered = errorHandler === "always400" || (argument.startsWith("http") && /none|copies/.test(errorHandler));
  return REFUSALS.includes(argument) && isAnswered;
}

const options = { scope: "ann", onError() {} };
const post = (url) => fetch(url, { method: "POST", headers: { "idempotency-key": "a" } });

test("a 307 to a second route on the same ledger runs that once", async (t) => {
  const [guard, runs] = [idempotent.express(memoryLedger(), options), []];
  const app = express()
    .post("/old", guard, (_, res) => res.redirect(307, "/new"))
    .post("/new", guard, (_, res) => res.status(201).json(runs.push(1)));
  const outcome = await new ResilientFetch().send(`${await listen(t, app)}/old`, { method: "POST" });
  assert.deepEqual([outcome.state, runs.length], ["succeeded", 1]);
});

test("on PostgreSQL, a transaction with no key commits and leaves no record", async (t) => {
  const store = await onPostgres(t);
  const app = await start(t, "Hono", [WRITE, ["answer", 201]], { store, transaction: true, required: false });
  assert.deepEqual([(await app.post({ headers: {} })).status, await app.rows()], [201, 1]);
  assert.deepEqual((await store.outside.query("SELECT id FROM resilient_fetch_ledger")).rows, []);
});

test("Express: a throw is seen though its own route, or a router inside, answers it", async (t) => {
  const says400 = (_error, _req, res, _next) => res.status(400).end();
  const guard = () => idempotent.express(memoryLedger(), options);
  const app = express()
    .post("/route", guard(), fails, says400)
    .use("/router", guard(), express.Router().use(fails, says400))
    .post("/view", guard(), (_, res) => res.render("no such view"))
    .use(says400);
  const url = await listen(t, app);
  for (const path of ["route", "router", "view"])
    assert.deepEqual(await stateOf(post(`${url}/${path}`)), [502, "unknown"]);
});

test("Express: a throw after the answer has ended changes nothing", async (t) => {
  const [ledger, errors] = [memoryLedger(), []];
  const app = express()
    .post("/", idempotent.express(ledger, options), (_, res) => fails(res.status(201).end()))
    .use((error, _req, _res, _next) => errors.push(error.message));
  assert.deepEqual([await stateOf(post(await listen(t, app))), errors], [[201, null], ["it broke"]]);
  assert.equal((await idempotent.status(ledger, "a", options)).status, 200);
});

test("an answer past 1 MiB that is still being made commits after its last byte", async (t) => {
  for (const ending of [fails, (res) => res.end("!")]) {
    const [{ ledger, sql }, held] = [onSqlite(), gate(ending)];
    const guard = idempotent.express(ledger, { ...options, transaction: true });
    const app = express().post("/", guard, async (_, res) => {
      res.locals.tx.exec(INSERT);
      res.set("content-length", 2_000_001).write("x".repeat(2_000_000));
      await held.work(res);
    });
    const response = await post(await listen(t, app));
    assert.deepEqual([response.headers.get("x-job-commit"), response.headers.get("content-length")], ["pending", null]);
    held.go();
    const length = await response.text().then(
      ({ length: it }) => it,
      () => "cut",
    );
    assert.deepEqual([length, sql.count()], ending === fails ? ["cut", 0] : [2_000_001, 1]);
  }
});

test("Hono: a throw that streamSSE turns into an error event rolls back", async (t) => {
  const { ledger, sql } = onSqlite();
  const app = new Hono().post("/", idempotent.hono(ledger, { ...options, transaction: true }), (c) => {
    const transfer = async (stream) => fails(c.get("tx").exec(INSERT), await stream.writeSSE({ data: "debited" }));
    return streamSSE(c, transfer, () => {});
  });
  await assert.rejects(shown(post(await listen(t, getRequestListener(app.fetch)))));
  assert.deepEqual([sql.count(), (await idempotent.status(ledger, "a", options)).status], [0, 404]);
});

for (const helper of [streamSSE, streamText, streamBytes]) {
  test(`Hono: a throw that ${helper.name} gives to c.error rolls back, however much was written`, async () => {
    for (const size of [1, 2_000_000]) {
      const { ledger, sql } = onSqlite();
      const app = new Hono().post("/", idempotent.hono(ledger, { ...options, transaction: true }), (c) => {
        async function transfer(stream) {
          c.get("tx").exec(INSERT);
          await stream.write("x".repeat(size));
          await stream.sleep(20);
          fails();
        }
        return helper(c, transfer, (error) => void (c.error = error));
      });
      const response = await app.request("/", { method: "POST", headers: { "idempotency-key": "a" } });
      if (response.ok) await assert.rejects(response.text());
      else assert.deepEqual(await stateOf(response), [500, "failed"]);
      assert.deepEqual([sql.count(), (await idempotent.status(ledger, "a", options)).status], [0, 404]);
    }
  });
}
