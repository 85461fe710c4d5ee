import assert from "node:assert/strict";
import { once } from "node:events";
import { DatabaseSync } from "node:sqlite";
import { Readable } from "node:stream";
import { test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import compression from "compression";
import express from "express";
import { Hono } from "hono";
import { compress } from "hono/compress";
import { cors } from "hono/cors";
import { validator } from "hono/validator";
import multer from "multer";
import { ResilientFetch } from "resilient-fetch";
import { idempotent, memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { assertHas, settles, until } from "../support/expect.mjs";
import { hang, ok, serve } from "../support/server.mjs";
import { headersOf, rawRequest } from "../workers/harness.mjs";
import { fails, gate, shown, sleep, sqliteTools, stateOf } from "./conformance.mjs";
import { listen } from "./setup.mjs";

const options = { scope: async () => "ann", onError() {} };
const JSON_TYPE = { "content-type": "application/json" };
const statusIn = (ledger, key) => idempotent.status(ledger, key, { scope: "ann" });

const post = (url, key, body = '{"room":1}', headers = typeof body === "string" && JSON_TYPE) =>
  fetch(url, { method: "POST", body, duplex: "half", headers: { "idempotency-key": key, ...headers } });

function form(scan) {
  const body = new FormData();
  body.set("guest", "Ánh");
  body.set("passport", new Blob([scan]), "scan.png");
  return body;
}

const BODIES = {
  json: (room) => JSON.stringify({ room, guest: "Ánh", notes: "x".repeat(90_000) }),
  urlencoded: (room) => new URLSearchParams({ room }),
  multipart: (room) => form(`${room}`),
};

const expressWith = (t, ...chain) =>
  listen(
    t,
    express()
      .set("env", "test")
      .all("/", ...chain),
  );
const honoWith = (t, app) => listen(t, getRequestListener(app.fetch, { overrideGlobalObjects: false }));

async function assertRunsOnce(url, encode, runs) {
  const first = await shown(post(url, "a", encode(1)));
  assert.match(first.join(), /^201,,.*1/);
  assert.deepEqual(await shown(post(url, "a", encode(1))), [201, "succeeded", first[2]]);
  assert.deepEqual([(await post(url, "a", encode(2))).status, runs.length], [422, 1]);
}

for (const [type, encode] of Object.entries(BODIES)) {
  for (const order of ["before", "after"]) {
    const inOrder = (guard, parser) => (order === "before" ? [guard, parser] : [parser, guard]);

    test(`Express, ${order} a ${type} parser`, async (t) => {
      const parser = type === "multipart" ? multer().single("passport") : express[type]();
      const runs = [];
      const url = await expressWith(t, inOrder(idempotent.express(memoryLedger(), options), parser), (req, res) => {
        runs.push(req);
        res.status(201).json({ room: req.body.room ?? `${req.file.buffer}` });
      });
      await assertRunsOnce(url, encode, runs);
    });

    test(`Hono, ${order} a ${type} validator`, async (t) => {
      const [target, runs] = [type === "json" ? "json" : "form", []];
      const chain = inOrder(
        idempotent.hono(memoryLedger(), options),
        validator(target, (value) => value),
      );
      const app = new Hono().post("/", ...chain, async (c) => {
        runs.push(c);
        const { room, passport } = c.req.valid(target);
        return c.json({ room: room ?? (await passport.text()) }, 201);
      });
      await assertRunsOnce(await honoWith(t, app), encode, runs);
    });
  }
}

/** One app in each framework. `act(tx)` runs in the handler, and earlier middleware echoes the origin. */
const APPS = {
  Express: (t, ledger, given, act) =>
    expressWith(
      t,
      (req, res, next) => (res.set("access-control-allow-origin", req.headers.origin ?? "none"), next()),
      idempotent.express(ledger, given),
      async (_, res) => (
        await act(res.locals.tx),
        res.cookie("session", "1").location("/7").status(201).send("booked")
      ),
    ),
  Hono(t, ledger, given, act) {
    const app = new Hono().onError((_, c) => c.text("oops", 500));
    app.all("/", cors({ origin: (origin) => origin }), idempotent.hono(ledger, given), async (c) => {
      await act(c.get("tx"));
      return c.text("booked", 201, { "set-cookie": "session=1", location: "/7" });
    });
    return honoWith(t, app);
  },
};

for (const [name, start] of Object.entries(APPS)) {
  test(`${name}: a repeat has the handler's headers, fresh ones from earlier middleware, and no cookie`, async (t) => {
    const url = await start(t, memoryLedger(), options, () => {});
    assert.match((await post(url, "a", "1", { origin: "http://one.test" })).headers.get("set-cookie"), /session=1/);
    assertHas(headersOf(await post(url, "a", "1", { origin: "http://two.test" })), {
      "access-control-allow-origin": "http://two.test",
      "idempotent-replayed": "true",
      "set-cookie": undefined,
      location: "/7",
    });
  });

  test(`${name}: a throw or a failed commit rolls back, and no success leaks out`, async (t) => {
    const db = new DatabaseSync(":memory:");
    const sql = sqliteTools(db);
    const insert = (parent) => (tx) => tx.exec(`INSERT INTO bookings (room, parent) VALUES (1, ${parent})`);
    const acts = [(tx) => fails(insert(null)(tx)), insert(404), insert(null)];
    const url = await start(t, sqliteLedger(db), { ...options, transaction: true }, (tx) => acts.shift()(tx));
    assert.deepEqual(await stateOf(post(url, "a")), [500, "failed"]);
    const refused = await post(url, "a", undefined, { origin: "http://one.test" });
    const expected = { "access-control-allow-origin": "http://one.test", "set-cookie": undefined, location: undefined };
    assertHas(headersOf(refused), expected);
    assert.match((await shown(refused)).join(), /^500,failed,.*rolled back/);
    assert.deepEqual([sql.count(), (await post(url, "a")).status, sql.count()], [0, 201, 1]);
  });

  test(`${name}: a silent handler is answered for, and does no harm when it wakes`, async (t) => {
    const silent = gate(() => {});
    const given = { ...options, transaction: true, leaseMs: 300 };
    const url = await start(t, sqliteLedger(new DatabaseSync(":memory:")), given, silent.work);
    assert.deepEqual(await stateOf(post(url, "a")), [500, "failed"]);
    silent.go();
    assert.deepEqual(await shown(post(url, "a")), [201, null, "booked"]);
  });

  test(`${name}: a handler whose caller has left still records its answer`, async (t) => {
    const [ledger, held] = [memoryLedger(), gate()];
    const url = await start(t, ledger, options, held.work);
    const { vanish } = await rawRequest(url, { method: "POST", body: "1", headers: { "idempotency-key": "a" } });
    await held.started;
    vanish();
    assert.equal((await post(url, "a", "1")).status, 409);
    held.go();
    await until(async () => (await shown(statusIn(ledger, "a")))[2] === "booked");
  });

  test(`${name}: bad input runs nothing, and a read needs neither key nor scope`, async (t) => {
    const [ledger, runs] = [memoryLedger(), []];
    const url = await start(t, ledger, { ...options, maxRequestBytes: 10 }, () => runs.push(1));
    assert.equal((await fetch(url, { method: "POST" })).status, 400);
    for (const body of ["x".repeat(11), new Blob(["x".repeat(11)]).stream()]) {
      assert.equal((await post(url, "a", body)).status, 413);
    }
    const { socket } = await rawRequest(url, {
      method: "POST",
      body: "1",
      headers: { "idempotency-key": "a", "content-length": 5 },
    });
    await once(socket.end().resume(), "close");
    const signedOut = await start(t, ledger, { scope: () => undefined }, () => runs.push(1));
    assert.deepEqual([(await post(signedOut, "a")).status, runs.length], [500, 0]);
    assert.deepEqual([(await fetch(signedOut)).status, (await post(url, "a", null)).status], [201, 201]);
  });

  test(`${name}: a wrong option is a TypeError before any request`, () => {
    const make = idempotent[name.toLowerCase()];
    assert.throws(() => make(memoryLedger(), {}), { name: "TypeError", message: /"scope"/ });
    assert.throws(() => make(memoryLedger(), { ...options, transaction: true }), /"transaction" needs/);
  });
}

test("Hono: a throw that the app answers with a redirect does not commit", async (t) => {
  const ledger = sqliteLedger(new DatabaseSync(":memory:"));
  const app = new Hono().onError((_, c) => c.redirect("/sorry"));
  app.post("/", idempotent.hono(ledger, { ...options, transaction: true }), fails);
  assert.deepEqual(await stateOf(post(await honoWith(t, app), "a")), [500, "failed"]);
});

const MOUNTS = {
  "on the route": (app, guard, handler) => app.post("/", guard, handler),
  "on the app": (app, guard, handler) => app.use(guard).use(express.Router().all("/", handler)),
};

for (const [where, mount] of Object.entries(MOUNTS)) {
  test(`Express, ${where}: a throw that the app answers with a 200 does not commit`, async (t) => {
    const [db, app, routes] = [new DatabaseSync(":memory:"), express(), []];
    const sql = sqliteTools(db);
    mount(app, idempotent.express(sqliteLedger(db), { ...options, transaction: true }), async (req, res) => {
      res.locals.tx.exec("INSERT INTO bookings (room) VALUES (1)");
      if (routes.push(req.route.stack.length) < 3) fails();
      res.status(201).end();
    });
    const url = await listen(
      t,
      app.use((_error, _req, res, _next) => res.json({ ok: false })),
    );
    for (const key of "aa") assert.deepEqual([await stateOf(post(url, key)), sql.count()], [[500, "failed"], 0]);
    assert.deepEqual([(await post(url, "a")).status, sql.count(), new Set(routes).size], [201, 1, 1]);
  });
}

test("Express: after a JSON parser, a client that resumes recognises its request", async (t) => {
  const ledger = memoryLedger();
  const url = await expressWith(t, express.json(), idempotent.express(ledger, options), (_, res) => res.json({}));
  await post(url, "a");
  const client = new ResilientFetch({
    fetch: (input, init) => (init.method === "POST" ? assert.fail("sent again") : statusIn(ledger, "a")),
  });
  const init = { method: "POST", body: '{"room":1}', jobId: "a", resume: true, lookup: "/{jobId}" };
  assertHas(await client.send(url, init), { state: "succeeded", attempts: 0 });
});

for (const order of ["before", "after"]) {
  test(`Express, ${order} compression: answers of any size arrive whole, and so do repeats`, async (t) => {
    const chain = [idempotent.express(memoryLedger(), options), compression()];
    const url = await expressWith(t, order === "before" ? chain : chain.toReversed(), (req, res) => {
      const pieces = Array.from({ length: req.headers["idempotency-key"] }, () => crypto.randomUUID().repeat(200));
      Readable.from(pieces).pipe(res.type("text"));
    });
    const first = await (await post(url, "3")).text();
    assert.deepEqual([first.length, await shown(post(url, "3"))], [21_600, [200, "succeeded", first]]);
    assert.equal((await settles((await post(url, "2000")).text())).length, 14_400_000);
  });

  test(`Hono, ${order} compression: a repeat gets the text`, async (t) => {
    const [chain, text] = [[idempotent.hono(memoryLedger(), options), compress()], "booked ".repeat(500)];
    const app = new Hono().post("/", ...(order === "before" ? chain : chain.toReversed()), (c) => c.text(text));
    const url = await honoWith(t, app);
    for (const state of [null, "succeeded"]) assert.deepEqual(await shown(post(url, "a")), [200, state, text]);
  });
}

test("Express: an event stream flows as it is written, and one that breaks off is rolled back", async (t) => {
  const [ledger, held] = [sqliteLedger(new DatabaseSync(":memory:")), gate()];
  const guard = idempotent.express(ledger, { ...options, transaction: true });
  const url = await expressWith(t, compression(), guard, async (req, res) => {
    res.writeHead(200, ["Content-Type", req.headers.accept]).write("data: 1\n\n");
    res.flush();
    if (req.headers.accept === "text/plain") await sleep(5).then(fails);
    res.end(await held.work().then(() => "data: 2\n\n"));
  });
  const reader = (await post(url, "a", "", { accept: "text/event-stream" })).body.values();
  assert.equal(`${Buffer.from((await reader.next()).value)}`, "data: 1\n\n");
  held.go();
  assert.equal(`${Buffer.concat(await Array.fromAsync(reader))}`, "data: 2\n\n");
  await assert.rejects(post(url, "b", "", { accept: "text/plain" }));
  await until(async () => (await statusIn(ledger, "b")).status === 404);
});

test("parent takes Node's request: its id and budget, and an abort only when its socket closes", async (t) => {
  const [origin, outcomes] = [await serve(t, ok, hang), []];
  const url = await expressWith(t, express.json(), async (req, res) => {
    // A write that is in flight is left to finish.
    const effect = outcomes.length === 0 ? "write" : "generate";
    outcomes.push(await new ResilientFetch().send(origin.url, { method: "POST", parent: req, effect }));
    res.end();
  });
  await post(url, "a", undefined, { ...JSON_TYPE, "x-attempt": "2", "x-max-attempts": "3" });
  assertHas(origin.calls[0].headers, { "idempotency-key": "a", "x-attempt": "2" });
  const { vanish } = await rawRequest(url, { method: "POST", body: "{}", headers: JSON_TYPE });
  await until(() => origin.calls.length === 2);
  vanish();
  await until(() => outcomes.length === 2);
  assert.deepEqual([outcomes[0].state, outcomes[1].stoppedBy], ["succeeded", "abort"]);
});
