// Run by memory.mjs in a process of its own: prints one client's figures.

import { getEventListeners } from "node:events";
import { setImmediate as turn, setTimeout as sleep } from "node:timers/promises";
import { load } from "./clients/index.mjs";

/** @type {() => Promise<number>} */
async function megabytes() {
  // The pauses let finalizers run. Given any argument, `gc` would sweep only the young generation.
  for (let pass = 0; pass < 5; pass++) await sleep(50).then(() => globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  return (heapUsed + external) / 1e6;
}

const make = await load(process.argv[2]);
const { signal } = new AbortController();
const client = make({ fetch: async () => new Response("ok") });
const readings = [];
let made = 0;
for (const goal of [10_000, 110_000, 1_010_000]) {
  for (; made < goal; made++) {
    await client(`http://127.0.0.1/rooms/${made}`, made % 100 ? undefined : { signal });
    if (made % 1000 === 0) await turn();
  }
  readings.push(await megabytes());
}
const timers = process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

const answers = [];
const stalled = make({ fetch: () => new Promise((resolve) => answers.push(resolve)) });
const waiting = Array.from({ length: 10_000 }, () => stalled("http://127.0.0.1/").catch(() => {}));
const held = (await megabytes()) - readings[2];
const growth = [readings[1] - readings[0], readings[2] - readings[0], held].map((figure) => figure.toFixed(1));
console.log(JSON.stringify([...growth, getEventListeners(signal, "abort").length, timers]));
process.exit(answers.length === waiting.length ? 0 : 1);
