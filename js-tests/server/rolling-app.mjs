// One process of an app that shuts down as docs/deploys.md says. Its argument is the database's URL.

import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import pg from "pg";
import { idempotent, once, postgresLedger, resumable } from "resilient-fetch/server";
import { importRecipe } from "../docs/blocks.mjs";

const pool = new pg.Pool({ connectionString: process.argv[2], max: 5 });
const [ledger, options] = [postgresLedger(pool), { scope: "ann" }];
const book = async (room) => (
  await sleep(150),
  await pool.query("INSERT INTO bookings (room) VALUES ($1)", [room]),
  room
);

const app = express();
app.post("/book/:room", idempotent.express(ledger, options), async (req, res) => {
  res.status(201).json(await book(req.params.room));
});
app.post("/later/:room", (req, res) => {
  void once(ledger, { ...options, key: req.params.room }, () => book(req.params.room));
  res.json(req.params.room);
});
app.all("/chat", resumable.express(ledger, options), async (_, res) => {
  res.type("text/event-stream");
  for (let word = 0; word < 10; word++) await sleep(40, res.write(`data: ${word}\n\n`));
  res.end();
});

const { stopOnSignal } = await importRecipe("docs/deploys.md", "Shutting down");
const server = app.listen(0, "127.0.0.1", () => process.send(server.address().port));
stopOnSignal(server, ledger, pool);
