// Counts the calls from Rust to JavaScript. It wraps each import before any module starts, so it runs in a process of its own.

import { execFileSync } from "node:child_process";
import { wrapImports } from "../js-tests/core/fixtures/injection.mjs";
import { table } from "./report.mjs";

const RUNS = 200;

/** @type {() => Promise<[string, string][]>} */
async function count() {
  let crossings = 0;
  wrapImports(
    (/** @type {Function} */ original) =>
      (/** @type {unknown[]} */ ...given) => (crossings++, original(...given)),
  );
  const { ResilientFetch } = await import("resilient-fetch");
  const { memoryStore, RecoveryQueue } = await import("resilient-fetch/queue");
  const { idempotent, memoryLedger } = await import("resilient-fetch/server");
  const client = new ResilientFetch({ fetch: async () => new Response("ok") });
  const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
  const [url, post, ledger] = ["http://127.0.0.1/rooms", { method: "POST", body: '{"room":12}' }, memoryLedger()];
  const keyed = () => new Request(url, { ...post, headers: { "idempotency-key": crypto.randomUUID() } });
  const ways = {
    "A GET, with its body": async () => (await client.fetch(url)).text(),
    "A POST with a signal": async () =>
      (await client.fetch(url, { ...post, signal: new AbortController().signal })).text(),
    "`idempotent`": async () =>
      (await idempotent(ledger, keyed(), () => Response.json({ room: 12 }), { scope: "ann" })).text(),
    "`queue.send`": () => queue.send(url, post),
  };
  /** @type {[string, string][]} */
  const rows = [];
  for (const [name, call] of Object.entries(ways)) {
    await call();
    crossings = 0;
    for (let run = 0; run < RUNS; run++) await call();
    rows.push([name, (crossings / RUNS).toFixed(0)]);
  }
  await queue.stop();
  return rows;
}

export default function report() {
  const rows = execFileSync(process.execPath, [import.meta.filename, "count"], { encoding: "utf8" });
  return table(["Way in", "Calls from Rust to JavaScript"], JSON.parse(rows));
}

if (process.argv[2] === "count") console.log(JSON.stringify(await count()));
