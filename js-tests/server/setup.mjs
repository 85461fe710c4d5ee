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

/**
 * A ledger on a pool that is nothing like the default: its own path, a role that is set on connecting, parsers that
 * spoil every type, and `serializable`. It may use the tables that `url`'s owner has made by now.
 */
export async function connectOddly(t, url) {
  const [login, worker] = ["login", "worker"].map((name) => `${name}_${crypto.randomUUID().slice(0, 8)}`);
  await query(
    url,
    `CREATE ROLE ${worker}; CREATE ROLE ${login} LOGIN NOINHERIT IN ROLE ${worker};
    CREATE SCHEMA app AUTHORIZATION ${worker}; GRANT ALL ON ALL TABLES IN SCHEMA public TO ${worker}`,
  );
  return connect(t, url.replace("test@", `${login}@`), {
    types: { getTypeParser: () => (text) => `parsed ${text}` },
    options: "-c default_transaction_isolation=serializable -c bytea_output=escape",
    onConnect: (client) => client.query(`SET ROLE ${worker}; SET search_path = app, public`),
  });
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
