import { setTimeout as sleep } from "node:timers/promises";
import { forEachClient, load, NAMES } from "./clients/index.mjs";
import { startOrigin } from "./origin.mjs";
import { table } from "./report.mjs";

/** @type {[title: string, jobs: number, withinMs: number, import("./origin.mjs").Behaviour][]} */
const WORKLOADS = [
  ["1,000 in 4 s, all 503", 1000, 4000, { failEvery: 1, failWith: 503 }],
  ["1,000 in 4 s, one call in ten 500", 1000, 4000, { failEvery: 10, failWith: 500 }],
  ["500 in 1 s, limit 50 a second", 500, 1000, { perSecond: 50 }],
  ["100 in 1 s, limit 10 a second", 100, 1000, { perSecond: 10 }],
  ["2,000 in 1 s, limit 200 a second", 2000, 1000, { perSecond: 200 }],
];

export default async function crowds() {
  const rows = [];
  for (const [title, jobs, withinMs, behaviour] of WORKLOADS) {
    const cells = await forEachClient(async (name) => {
      const [origin, client, start] = [await startOrigin(behaviour), (await load(name))({}), performance.now()];
      const job = (/** @type {unknown} */ _, /** @type {number} */ index) =>
        sleep((index * withinMs) / jobs).then(() => client(origin.url));
      const done = (await Promise.allSettled(Array.from({ length: jobs }, job))).filter(
        ({ status }) => status === "fulfilled",
      ).length;
      const seconds = (performance.now() - start) / 1000;
      return `${((done * 100) / jobs).toFixed(1)}%, ${((await origin.stop()) / jobs).toFixed(2)}, ${seconds.toFixed(1)} s`;
    });
    rows.push([title, ...cells]);
  }
  return table(["GETs", ...NAMES], rows);
}
