// One process of a booking API, which kills itself at seeded points of a request's life. Its argument is JSON.

import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { admin, idempotent, postgresLedger, redisLedger, sqliteLedger } from "resilient-fetch/server";
import { seeded } from "../support/random.mjs";

const { database, redis, port, transaction, seed, bookingsALife } = JSON.parse(process.argv[2]);
const random = seeded(seed);
const INSERT = "INSERT INTO bookings (ref) VALUES ($1)";
const FIND = "SELECT 1 FROM bookings WHERE ref = $1";

async function openPostgres() {
  const pool = new (await import("pg")).default.Pool({ connectionString: database });
  return { ledger: postgresLedger(pool), run: async (sql, ref, tx = pool) => (await tx.query(sql, [ref])).rows };
}

async function openSqlite() {
  const db = new (await import("node:sqlite")).DatabaseSync(database);
  db.exec("PRAGMA busy_timeout = 5000; PRAGMA synchronous = NORMAL");
  const ledger = redis
    ? redisLedger(new (await import("ioredis")).Redis(redis).on("error", () => {}))
    : sqliteLedger(db);
  return { ledger, run: (sql, ref, tx = db) => tx.prepare(sql.replace("$1", "?")).all(ref) };
}

const { ledger, run } = await (database.startsWith("postgres:") ? openPostgres() : openSqlite());
const POINTS = ["claimed", "inserted", "committing", "committed"];
const lastPoint = POINTS[seed % POINTS.length];
let left = Math.ceil(bookingsALife * (0.5 + random()));
const pass = (point) => point === lastPoint && --left === 0 && process.kill(process.pid, "SIGKILL");

const options = { scope: "ann", leaseMs: 3000, onError() {} };
const app = express();
app.get("/by-ref/:id", async (req, res) => {
  const answer = await idempotent.status(ledger, req.params.id, options);
  res.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
});
app.post("/reconcile", async (_, res) => {
  const judge = async ({ jobId }) => ({ state: (await run(FIND, jobId)).length > 0 ? "succeeded" : "failed" });
  res.json({ ...(await admin(ledger).reconcile(judge)), left: (await admin(ledger).list()).jobs });
});
app.use((_, res, next) => {
  const { end } = res;
  res.end = (...args) => (pass("committed"), end.apply(res, args));
  next();
});
app.post("/bookings", express.json(), idempotent.express(ledger, { ...options, transaction }), async (req, res) => {
  pass("claimed");
  if (req.body.isFull) return res.status(409).json({ error: "full" });
  await run(INSERT, req.body.ref, res.locals.tx);
  pass("inserted");
  if (random() < 0.02) throw new Error("the handler broke");
  res.status(201).json(req.body);
  await sleep(0);
  pass("committing");
});
app.use((_error, _req, res, _next) => res.status(500).end());
app.listen(port, "127.0.0.1").on("listening", () => console.log("listening"));
