// Does draining stay linear? fetch is a stub, so this measures the queue and its store alone.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue, sqliteStore } from "resilient-fetch/queue";
import { median, table } from "./report.mjs";

const RUNS = 5;

/** @type {(jobs: number, store?: import("resilient-fetch/queue").QueueStore) => Promise<number>} */
async function drainMs(jobs, store = memoryStore()) {
  let sent = 0;
  const fetch = async () => (sent++, new Response(null, { status: 204 }));
  const open = () => new RecoveryQueue({ client: new ResilientFetch({ fetch }), store, owner: null, maxJobs: jobs });
  const writer = open();
  for (let index = 0; index < jobs; index++) {
    await writer.add("http://127.0.0.1/bookings", { method: "POST", body: `{"room":${index}}` });
  }
  // A fresh queue, as after a reload, so that reading the store is counted too.
  const began = performance.now();
  const { pending } = await open().drain();
  const elapsed = performance.now() - began;
  if (pending !== 0 || sent !== jobs) throw new Error(`sent ${sent} of ${jobs} jobs, and ${pending} are pending`);
  return elapsed;
}

export default async function benchQueue() {
  await drainMs(3000);
  /** @type {number[][]} */
  const [small, large] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    small.push(await drainMs(1000));
    large.push(await drainMs(10_000));
  }
  const folder = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  const onDisk = (/** @type {number} */ jobs) => drainMs(jobs, sqliteStore(join(folder, `${jobs}.db`)));
  /** @type {(name: string, jobs: string, few: number, many: number) => string[]} */
  const row = (name, jobs, few, many) => [name, jobs, few.toFixed(0), many.toFixed(0), (many / few).toFixed(1)];
  const rows = [
    row("Memory", "1,000", median(small), median(large)),
    row("SQLite", "10,000", await onDisk(10_000), await onDisk(100_000)),
  ];
  rmSync(folder, { recursive: true });
  return table(["Store", "Jobs", "ms", "Ten times the jobs, ms", "Times as long"], rows);
}
