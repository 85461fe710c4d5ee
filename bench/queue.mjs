// Does draining stay linear? The store is in memory and fetch is a stub, so this measures the queue alone.

import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { median, table } from "./report.mjs";

const RUNS = 5;

/** @type {(jobs: number) => Promise<number>} */
async function drainMs(jobs) {
  let sent = 0;
  const fetch = async () => (sent++, new Response(null, { status: 204 }));
  const store = memoryStore();
  const open = () => new RecoveryQueue({ client: new ResilientFetch({ fetch }), store, owner: null });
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
  const [drain1000Ms, drain10000Ms] = [median(small), median(large)];
  const row = [drain1000Ms.toFixed(0), drain10000Ms.toFixed(0), (drain10000Ms / drain1000Ms).toFixed(1)];
  return table(["1,000 jobs, ms", "10,000 jobs, ms", "Times as long"], [row]);
}
