// Three clients in one process, each with ten seconds' worth of jobs for an origin of its own.

import { setTimeout as sleep } from "node:timers/promises";
import { ResilientFetch } from "resilient-fetch";
import { startOrigin } from "./origin.mjs";
import { table } from "./report.mjs";

const LIMITS = [17, 50, 120];

export default async function neighbours() {
  const origins = await Promise.all(LIMITS.map((perSecond) => startOrigin({ perSecond })));
  const results = await Promise.all(
    origins.map(async (origin, index) => {
      const [client, jobs] = [new ResilientFetch({ deadlineMs: 20_000 }), LIMITS[index] * 10];
      const outcomes = await Promise.all(
        Array.from({ length: jobs }, (_, job) => sleep((job * 1000) / jobs).then(() => client.send(origin.url))),
      );
      return { jobs, done: outcomes.filter(({ state }) => state === "succeeded").length, calls: await origin.stop() };
    }),
  );
  const total = (/** @type {"jobs" | "done" | "calls"} */ figure) =>
    results.reduce((sum, result) => sum + result[figure], 0);
  const row = [
    String(total("jobs")),
    `${((total("done") * 100) / total("jobs")).toFixed(1)}%`,
    (total("calls") / total("jobs")).toFixed(2),
  ];
  return table(["Jobs in 1 s", "Done", "Calls a job"], [row]);
}
