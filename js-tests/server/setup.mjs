import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { postgresLedger } from "resilient-fetch/server";
import { query } from "../support/postgres.mjs";
import { poolTools } from "./conformance.mjs";

/** A ledger on a pool of its own, which ends with test `t`. */
export function connect(t, connectionString, options) {
  const pool = new pg.Pool({ connectionString, ...options });
  t.after(() => pool.end());
  return { pool, ledger: postgresLedger(pool) };
}

/** Each statement has a connection of its own, so these outlive a crash. */
export const postgresTools = (url) => poolTools({ query: async (text) => ({ rows: await query(url, text) }) });

export function temporaryFile(name = "app.db") {
  const folder = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}

/** Serves a Node request listener on loopback until test `t` ends, and gives its URL. */
export async function listen(t, listener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Each runtime's command, for a program that uses loopback and temporary files. */
export const RUNTIMES = {
  Node: [process.execPath, "--no-warnings"],
  Deno: [
    "node_modules/.bin/deno",
    "run",
    "--allow-net=127.0.0.1",
    "--allow-read",
    `--allow-write=${tmpdir()}`,
    "--allow-env",
    "--allow-run",
    "--node-modules-dir=manual",
    "--no-lock",
  ],
  Bun: ["node_modules/.bin/bun", "--no-install"],
};
