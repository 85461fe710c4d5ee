// Bookings through a lossy network and nginx, to processes that keep being killed. The table has no unique index.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { ResilientFetch } from "resilient-fetch";
import { testRoot } from "../support/bundle.mjs";
import { until } from "../support/expect.mjs";
import { startNginx } from "../support/nginx.mjs";
import { seeded } from "../support/random.mjs";
import { closedPort, serve } from "../support/server.mjs";
import { RUNTIMES, temporaryFile } from "./setup.mjs";

export const TABLE = "CREATE TABLE bookings (ref text)";
const DROPPED = 0.3;

/** Keeps a process on each port. After `calm`, the ones that it starts no longer kill themselves. */
async function startApps(t, { processes, runtime = "Node", ...settings }) {
  const [command, ...args] = RUNTIMES[runtime];
  const apps = { ports: [], listening: new Set(), kills: 0, calm: () => (settings.bookingsALife = 1e9) };
  const children = new Map();
  const stdio = ["ignore", "pipe", "inherit"];
  let lives = 0;
  function start(port) {
    const argument = JSON.stringify({ ...settings, port, seed: ++lives * 7919 });
    const child = spawn(command, [...args, "server/booking-app.mjs", argument], { cwd: testRoot, stdio });
    child.stdout.once("data", () => apps.listening.add(child));
    children.set(port, child);
    child.on("exit", (_, signal) => {
      apps.listening.delete(child);
      if (!children.has(port)) return;
      assert.equal(signal, "SIGKILL", "a process ended in some other way");
      apps.kills++;
      start(port);
    });
  }
  t.after(async () => {
    const running = [...children.values()];
    children.clear();
    await Promise.all(running.map((child) => child.kill() && once(child, "exit")));
  });
  while (apps.ports.length < processes) {
    const port = Number(new URL(await closedPort()).port);
    apps.ports.push(port);
    start(port);
    while (apps.listening.size < apps.ports.length) await sleep(10);
  }
  return apps;
}

/** Half of what it drops never arrives, and the other half is never answered. */
function startLossyProxy(t, target) {
  const random = seeded(15);
  return serve(t, ({ method, url, headers, body }, response) => {
    const [roll, drop] = [random(), () => response.destroy()];
    if (roll < DROPPED / 2) return drop();
    const onward = request(target + url, { method, headers }, (answer) => {
      if (roll < DROPPED) return (answer.resume(), drop());
      answer.on("error", drop).pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    onward.on("error", drop).end(body);
  });
}

const lookup = "/by-ref/{jobId}";
/** A write whose request was lost is looked up until its deadline, so that one is short. */
const HABITS = [{ effect: "idempotent", lookup }, { effect: "idempotent" }, { lookup, deadlineMs: 2500 }, {}];

/** `readRefs` gives the table's column, and `midway` runs once while the bookings go on. */
export async function storm(t, { bookings, atOnce, readRefs, midway, ...settings }) {
  const apps = await startApps(t, settings);
  const nginx = await startNginx(t, apps.ports, { readTimeout: "20s" });
  const { url } = await startLossyProxy(t, nginx);
  const client = new ResilientFetch({ backoff: { baseMs: 20, maxMs: 500 }, retryBudget: false, maxAttempts: 8 });
  const states = [];
  let [next, interruption] = [0, undefined];
  async function sendInTurn() {
    for (let index; (index = next++) < bookings;) {
      if (index === bookings / 2) interruption = midway?.();
      // On a slow machine, all the bookings would otherwise be spent on one restart.
      while (apps.listening.size === 0) await sleep(10);
      const jobId = `b${index}`;
      const body = JSON.stringify({ ref: jobId, isFull: index % 25 === 0 });
      const init = { method: "POST", headers: { "content-type": "application/json" }, body, jobId, deadlineMs: 10_000 };
      states[index] = (await client.send(`${url}/bookings`, { ...init, ...HABITS[index % HABITS.length] })).state;
    }
  }
  await Promise.all(Array.from({ length: atOnce }, sendInTurn));
  await interruption;
  apps.calm();
  while (apps.listening.size < settings.processes) await sleep(10);

  /** The status of a look-up, for each booking whose client was left with no verdict. */
  async function lookUpAll() {
    const found = new Map();
    for (const [index, state] of states.entries()) {
      if (state === "succeeded" || state === "failed") continue;
      // A problem with no state of its own comes from nginx, and `network` from a database that is not back yet.
      await until(async () => {
        const answer = await fetch(`${nginx}/by-ref/b${index}`);
        await answer.arrayBuffer();
        found.set(index, answer.status);
        return [200, 404].includes(answer.status) || answer.headers.get("x-job-reason") === "server_error";
      });
    }
    return found;
  }

  const found = await lookUpAll();
  const reconciled = await (await fetch(`http://127.0.0.1:${apps.ports[0]}/reconcile`, { method: "POST" })).json();
  const [settled, rows] = [await lookUpAll(), Map.groupBy(await readRefs(), (ref) => ref)];
  const tally = { kills: apps.kills, rows: rows.size, 502: 0 };
  for (const [index, state] of states.entries()) {
    const count = rows.get(`b${index}`)?.length ?? 0;
    const [verdict, last] = [found, settled].map((statuses) => statuses.get(index) ?? state);
    const story = `b${index} was ${state}, then ${verdict}, then ${last}, and has ${count} rows`;
    assert.equal(count, { succeeded: 1, failed: 0, 200: 1, 404: 0 }[last], story);
    assert.ok(verdict === last || (verdict === 502 && !settings.transaction), story);
    tally[verdict] = (tally[verdict] ?? 0) + 1;
  }
  t.diagnostic(JSON.stringify(tally));
  assert.deepEqual(reconciled, { seen: tally[502], settled: tally[502], left: [] });
  assert.ok(tally.kills > 0 && tally.succeeded > bookings / 4 && tally.failed > 0 && tally[200] > 0 && tally[404] > 0);
  assert.ok(settings.transaction || tally[502] > 0);
}

/** Two processes share one file. With `redis`, only the bookings are in it. */
export function sqliteStorm(t, settings) {
  const database = temporaryFile();
  const db = new DatabaseSync(database, { timeout: 5000 });
  db.exec(`PRAGMA journal_mode = WAL; ${TABLE}`);
  const readRefs = () => Array.from(db.prepare("SELECT ref FROM bookings").all(), ({ ref }) => ref);
  return storm(t, { database, readRefs, processes: 2, atOnce: 8, bookingsALife: settings.bookings / 8, ...settings });
}
