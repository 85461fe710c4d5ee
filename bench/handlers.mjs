// What does each way into the server half add to a handler? The ledger is in memory, so this is the package's own time.

import { once as next } from "node:events";
import { Agent, createServer, request } from "node:http";
import express from "express";
import { Hono } from "hono";
import { idempotent, memoryLedger, once, resumable } from "resilient-fetch/server";
import { median, microseconds, table, withSpread } from "./report.mjs";

const [WARM_ROUNDS, ROUNDS] = [25, 15];
const SIZES = { "100 B": 100, "1 MB": 1e6 };
const ITEM_BYTES = 100;
/** A short memory, so that the ledger stays small. */
const options = { scope: "ann", ttlMs: 200 };

/** @typedef {() => Promise<unknown>} Call */
/** @typedef {[name: string, guarded: Call, bare: Call]} Way */

/** @type {(bytes: number) => object[]} Their names are out of order, as an app's are. */
const itemsOf = (bytes) =>
  Array.from({ length: bytes / ITEM_BYTES }, (_, room) => ({ room: 10_000 + room, note: "x".repeat(ITEM_BYTES - 25) }));

const headers = () => ({ "content-type": "application/json", "idempotency-key": crypto.randomUUID() });

/** @type {(request: Request) => Promise<Response>} */
const echo = async (incoming) => Response.json(await incoming.json(), { status: 201 });

/** @type {(route: (request: Request) => Response | Promise<Response>, body: string, path?: string) => Call} */
const calling =
  (route, body, path = "/") =>
  async () => {
    const response = await route(new Request(`http://127.0.0.1${path}`, { method: "POST", headers: headers(), body }));
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    return response.arrayBuffer();
  };

/** @type {(items: object[]) => () => Response} An event for each item, in chunks of up to 100. */
function modelOf(items) {
  const events = [...items.map((item) => `data: ${JSON.stringify(item)}\n\n`), "data: [DONE]\n\n"];
  const chunks = [];
  while (events.length > 0) chunks.push(new TextEncoder().encode(events.splice(0, 100).join("")));
  return () => new Response(ReadableStream.from(chunks), { headers: { "content-type": "text/event-stream" } });
}

/** @type {(body: string) => Promise<{ way: Way, close: () => void }>} Express needs a socket, whose time is in both figures. */
async function expressWay(body) {
  const [parse, reply] = [express.json({ limit: "2mb" }), (req, res) => res.status(201).json(req.body)];
  const app = express().post("/bare", parse, reply);
  app.post("/guarded", parse, idempotent.express(memoryLedger(), options), reply);
  const [server, agent] = [createServer(app).listen(0, "127.0.0.1"), new Agent({ keepAlive: true })];
  await next(server, "listening");
  const post = (/** @type {string} */ path) => async () => {
    const target = { host: "127.0.0.1", port: server.address().port, path, agent };
    const [response] = await next(request({ ...target, method: "POST", headers: headers() }).end(body), "response");
    if (response.statusCode !== 201) throw new Error(`${path} answered ${response.statusCode}`);
    return response.toArray();
  };
  const close = () => (agent.destroy(), void server.close());
  return { way: ["Express, over loopback", post("/guarded"), post("/bare")], close };
}

/** @type {(bytes: number) => Promise<{ ways: Way[], close: () => void }>} */
export async function waysAt(bytes) {
  const [items, ledger] = [itemsOf(bytes), memoryLedger()];
  const [body, model] = [JSON.stringify(items), modelOf(items)];
  const reply = async (c) => c.json(await c.req.json(), 201);
  const hono = new Hono().post("/bare", reply).post("/guarded", idempotent.hono(ledger, options), reply);
  const work = async () => JSON.parse(body);
  const { way, close } = await expressWay(body);
  /** @type {Way[]} */
  const ways = [
    ["`idempotent`", calling((incoming) => idempotent(ledger, incoming, echo, options), body), calling(echo, body)],
    ["Hono", calling(hono.fetch, body, "/guarded"), calling(hono.fetch, body, "/bare")],
    way,
    ["`once`", () => once(ledger, { ...options, key: crypto.randomUUID() }, work), work],
    ["`resumable`", calling((incoming) => resumable(ledger, incoming, model, options), "{}"), calling(model, "{}")],
  ];
  return { ways, close };
}

export default async function handlers() {
  /** @type {string[][]} */
  const rows = [];
  for (const bytes of Object.values(SIZES)) {
    const { ways, close } = await waysAt(bytes);
    for (const [index, [name, guarded, bare]] of ways.entries()) {
      const rounds = [];
      for (let round = -WARM_ROUNDS; round < ROUNDS; round++) {
        rounds.push([await microseconds(guarded), await microseconds(bare)]);
      }
      const warm = rounds.slice(-ROUNDS);
      (rows[index] ??= [name]).push(
        median(warm.map(([time, other]) => time - other)).toFixed(0),
        withSpread(warm.map(([time, other]) => time / other)),
      );
    }
    close();
  }
  return table(["Way in", ...Object.keys(SIZES).flatMap((size) => [`${size}, µs added`, "× bare"])], rows);
}
