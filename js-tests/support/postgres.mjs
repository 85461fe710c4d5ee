// A PostgreSQL of the test's own, in a temporary folder and on a loopback port.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { POSTGRES } from "../../scripts/setup.mjs";
import { ask } from "../../scripts/shell.mjs";
import { closedPort } from "./server.mjs";

/** Neither program will run as root. */
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

function ownFolder() {
  const folder = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  if (USER.uid) chownSync(folder, USER.uid, USER.gid);
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

const freeUrl = async () => `postgres://test@${new URL(await closedPort()).host}/postgres`;

/** Starts a server, and once it answers at `url` gives the way to stop it. */
async function launch(command, args, cwd, url, lastSignal) {
  const child = spawn(command, args, { cwd, stdio: "ignore", ...USER });
  const [exited, kill] = [once(child, "exit"), () => child.kill(lastSignal)];
  process.on("exit", kill);
  for (let tries = 0; ; tries++) {
    try {
      await query(url, "SELECT 1");
      return () => (process.off("exit", kill), kill(), exited);
    } catch (error) {
      if (tries === 1200 || child.exitCode !== null) throw error;
      await sleep(50);
    }
  }
}

/** The rows of one statement, on a connection of its own. */
export async function query(url, text, values) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** `crash` stops it without a checkpoint, so `start` has to recover. It stops when test `t` ends. */
export async function startPostgres(t, { fsync = false } = {}) {
  const initdb = POSTGRES.postgresql.map((name) => ask("sh", ["-c", 'command -v "$0"', name])).find(Boolean);
  const [folder, url] = [ownFolder(), await freeUrl()];
  const setUp = ["-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  execFileSync(initdb, setUp, { cwd: folder, stdio: "pipe", ...USER });
  const args = ["-D", "data", "-h", "127.0.0.1", "-p", new URL(url).port, "-k", "", "-c", `fsync=${fsync}`];
  let stop;
  let databases = 0;
  const server = {
    url,
    start: async () =>
      (stop = await launch(join(dirname(realpathSync(initdb)), "postgres"), args, folder, url, "SIGQUIT")),
    crash: () => stop(),
    /** The URL of a new, empty database. */
    async database() {
      const name = `test${++databases}`;
      await query(url, `CREATE DATABASE ${name}`);
      return url.replace(/postgres$/, name);
    },
  };
  await server.start();
  t?.after(server.crash);
  return server;
}

/** The URL of a PgBouncer in transaction mode, in front of the database at `target`. */
export async function startPgBouncer(t, target) {
  const [folder, url, { port, pathname }] = [ownFolder(), await freeUrl(), new URL(target)];
  const settings = `[databases]\npostgres = host=127.0.0.1 port=${port} dbname=${pathname.slice(1)} user=test
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${new URL(url).port}\nunix_socket_dir =
auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n`;
  writeFileSync(join(folder, "pgbouncer.ini"), settings);
  t.after(await launch("pgbouncer", ["pgbouncer.ini"], folder, url, "SIGKILL"));
  return url;
}
