// Crowds against models of servers, on a virtual clock.

import { ResilientFetch } from "resilient-fetch";
import { load } from "./clients/index.mjs";
import { table } from "./report.mjs";
import { onVirtualClock, sleep } from "./virtual-clock.mjs";

/** @typedef {(seconds: number) => Response | undefined} Rule Gives its refusal, if it has one. */

const [ROUND_TRIP_MS, DEADLINE_MS] = [40, 60_000];

/** @type {(status: number, wait?: number) => Response} */
const refusal = (status, wait) => new Response(null, { status, headers: wait ? { "retry-after": `${wait}` } : {} });

/** @type {(share: number, status: number, wait?: number) => Rule} */
const noise = (share, status, wait) => () => (Math.random() < share ? refusal(status, wait) : undefined);

/** @type {(from: number, to: number, status: number, wait?: number) => Rule} */
const outage = (from, to, status, wait) => (now) => (now >= from && now < to ? refusal(status, wait) : undefined);

/** @type {(perSecond: number, burst: number, status: number, wait?: number) => Rule} */
function bucket(perSecond, burst, status, wait) {
  let [tokens, updatedAt] = [burst, 0];
  return (now) => {
    [tokens, updatedAt] = [Math.min(burst, tokens + (now - updatedAt) * perSecond), now];
    if (tokens < 1 - 1e-9) return refusal(status, wait);
    tokens--;
    return undefined;
  };
}

/** @type {(calls: number, seconds: number) => Rule} */
function fixedWindow(calls, seconds) {
  let [endsAt, count] = [0, 0];
  return (now) => {
    if (now >= endsAt) [endsAt, count] = [(Math.floor(now / seconds) + 1) * seconds, 0];
    return ++count > calls ? refusal(429, Math.ceil(endsAt - now)) : undefined;
  };
}

/** @type {[title: string, jobs: number, seconds: number, rules: () => Rule[]][]} */
const MODELS = [
  ["1 call in 20 gets 503 + RA", 3000, 60, () => [noise(0.05, 503, 1)]],
  ["1 call in 4 gets 503 + RA", 1800, 90, () => [noise(0.25, 503, 1)]],
  ["1 call in 3 gets a bare 500", 1200, 60, () => [noise(1 / 3, 500)]],
  ["One answer asks for an hour", 100, 200, () => [outage(0, 1, 429, 3600)]],
  ["A bucket of 50 a second, 429 + RA", 500, 1, () => [bucket(50, 50, 429, 1)]],
  ["A bucket of 10 a second, 429 + RA", 1800, 90, () => [bucket(10, 10, 429, 1)]],
  ["A bucket of 20 a second, and 1 in 10 gets 503", 800, 20, () => [noise(0.1, 503, 1), bucket(20, 20, 429, 1)]],
  ["2 a second, burst 7, bare 429", 50, 0, () => [bucket(2, 7, 429)]],
  ["10 a second, no burst, bare 503", 300, 15, () => [bucket(10, 1, 503)]],
  ["100 in each fixed 30 s, with true waits", 450, 90, () => [fixedWindow(100, 30)]],
  ["An outage, 503 + RA", 500, 10, () => [outage(0, Infinity, 503, 1)]],
  ["2 s of bare 503", 1000, 10, () => [outage(5, 7, 503)]],
  ["3 s of bare 500", 12, 0, () => [outage(0, 3, 500)]],
];

/** @type {import("./clients/index.mjs").MakeClient} */
function unprotected({ fetch, deadlineMs }) {
  const client = new ResilientFetch({ fetch, deadlineMs, cooldown: false, retryBudget: false });
  return async (url) => {
    if (!(await client.fetch(url)).ok) throw new Error("refused");
    return "";
  };
}

/** @type {(makeClient: import("./clients/index.mjs").MakeClient, model: (typeof MODELS)[number]) => Promise<string>} */
async function trial(makeClient, [, jobs, seconds, makeRules]) {
  const rules = makeRules();
  let [calls, done] = [0, 0];
  const fetch = async () => {
    calls++;
    const answer = rules.reduce((refused, rule) => refused ?? rule(performance.now() / 1000), undefined);
    await sleep(ROUND_TRIP_MS);
    return answer ?? new Response("ok");
  };
  const client = makeClient({ fetch, deadlineMs: DEADLINE_MS });
  const job = (/** @type {unknown} */ _, /** @type {number} */ index) =>
    sleep((index * seconds * 1000) / jobs)
      .then(() => client("http://127.0.0.1/items"))
      .then(() => done++);
  await onVirtualClock(() => Promise.allSettled(Array.from({ length: jobs }, job)));
  return `${((done * 100) / jobs).toFixed(1)}%, ${(calls / jobs).toFixed(2)}`;
}

export default async function models() {
  const [clients, rows] = [[await load("resilient-fetch"), unprotected, await load("ky")], []];
  for (const model of MODELS) {
    const [title, jobs, seconds] = model;
    const row = [title, `${jobs.toLocaleString("en")} ${seconds ? `in ${seconds} s` : "at once"}`];
    for (const makeClient of clients) row.push(await trial(makeClient, model));
    rows.push(row);
  }
  return table(["Server", "Jobs", "resilient-fetch", "Off", "ky"], rows);
}
