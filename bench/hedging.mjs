// Time to first content, with and without a learned hedge.

import { ResilientFetch } from "resilient-fetch";
import { median, quantile, table } from "./report.mjs";
import { onVirtualClock, sleep } from "./virtual-clock.mjs";

const [JOBS, GAP_MS] = [10_000, 100];
const ANSWER = 'data: {"choices":[{"index":0,"delta":{"content":"Hi"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n';

/** @typedef {{ stalls: number, slowsFromJob?: number }} Server */

/** @type {[title: string, Server][]} */
const SERVERS = [
  ["3% of attempts stall", { stalls: 0.03 }],
  ["The same, and it slows down", { stalls: 0.03, slowsFromJob: JOBS / 2 }],
  ["None stall", { stalls: 0 }],
];

/** @type {(server: Server, hedge: boolean) => Promise<{ times: number[], calls: number }>} */
async function trial({ stalls, slowsFromJob }, hedge) {
  const countsFrom = (slowsFromJob ?? 0) * GAP_MS;
  const seen = { times: /** @type {number[]} */ ([]), calls: 0 };
  const fetch = async () => {
    const isCounted = performance.now() >= countsFrom;
    seen.calls += Number(isCounted);
    await sleep((200 + 400 * Math.random()) * (Math.random() < stalls ? 20 : 1) * (slowsFromJob && isCounted ? 3 : 1));
    return new Response(ANSWER, { headers: { "content-type": "text/event-stream" } });
  };
  const client = new ResilientFetch({ fetch, hedge, effect: "generate" });
  const job = async (/** @type {unknown} */ _, /** @type {number} */ index) => {
    const start = index * GAP_MS;
    await sleep(start);
    await (await client.fetch("http://127.0.0.1/chat", { method: "POST", body: "{}" })).text();
    if (start >= countsFrom) seen.times.push(performance.now() - start);
  };
  await onVirtualClock(() => Promise.all(Array.from({ length: JOBS }, job)));
  return seen;
}

export default async function hedging() {
  const rows = [];
  for (const [title, server] of SERVERS) {
    const [plain, hedged] = [await trial(server, false), await trial(server, true)];
    const [before, after] = [quantile(plain.times, 0.99), quantile(hedged.times, 0.99)];
    const extra = `${((hedged.calls / hedged.times.length - 1) * 100).toFixed(1)}%`;
    rows.push([title, ...[median(plain.times), before, after].map(Math.round), (before / after).toFixed(1), extra]);
  }
  return table(["Server", "Median, ms", "p99, ms", "p99 with `hedge: true`, ms", "Times as fast", "More calls"], rows);
}
