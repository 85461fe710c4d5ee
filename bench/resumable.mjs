// How late does `resumable` make an event, on a PostgreSQL that syncs each commit? And does a finished stream leave memory?

import { fork } from "node:child_process";
import { once } from "node:events";
import { startPostgres } from "../js-tests/support/postgres.mjs";
import { median, quantile, table } from "./report.mjs";

const GAP_MS = 20;
const [WARM_STREAMS, MORE_STREAMS] = [1000, 10_000];

/** @type {(url: string, key: string, count: number, gapMs?: number) => Promise<Response>} */
const start = (url, key, count, gapMs = GAP_MS) =>
  fetch(url, { method: "POST", headers: { "idempotency-key": key }, body: JSON.stringify({ count, gapMs }) });

/** How long after the model each event was read, in ms. All processes share the steady clock. */
async function delaysOf(/** @type {Response} */ response, /** @type {number} */ count) {
  const delays = [];
  let unfinished = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const [now, blocks] = [process.hrtime.bigint(), (unfinished + text).split("\n\n")];
    unfinished = blocks.pop();
    for (const [, at] of blocks.join().matchAll(/"content":"(\d+)"/g)) delays.push(Number(now - BigInt(at)) / 1e6);
  }
  if (delays.length !== count) throw new Error(`${delays.length} of ${count} events came, under ${response.status}`);
  return delays;
}

/** @type {(near: string, far: string, streams: number, count: number) => Promise<{ first: number[], other: number[] }>} */
async function twoReaders(near, far, streams, count) {
  const both = Array.from({ length: streams }, async () => {
    const key = crypto.randomUUID();
    const first = delaysOf(await start(near, key, count), count);
    const other = delaysOf(await fetch(far, { headers: { "idempotency-key": key } }), count);
    return Promise.all([first, other]);
  });
  const results = await Promise.all(both);
  return { first: results.flatMap(([first]) => first), other: results.flatMap(([, other]) => other) };
}

/** @type {(url: string, streams: number) => Promise<number>} Megabytes of heap, buffers and wasm. */
async function memoryAfter(url, streams) {
  async function inTurn() {
    while (streams-- > 0) await delaysOf(await start(url, crypto.randomUUID(), 20, 0), 20);
  }
  await Promise.all(Array.from({ length: 10 }, inTurn));
  return (await (await fetch(`${url}/memory`)).json()) / 1e6;
}

export default async function resumable() {
  const postgres = await startPostgres(undefined, { fsync: true });
  const database = await postgres.database();
  const apps = [0, 1].map(() =>
    fork(new URL("resumable-app.mjs", import.meta.url), [database], { execArgv: ["--expose-gc"] }),
  );
  const [[near], [far]] = await Promise.all(apps.map((app) => once(app, "message")));
  await twoReaders(near, far, 10, 100);

  /** @type {Record<string, number[]>} */
  const alone = { [`${near}/plain`]: [], [near]: [] };
  for (let round = 0; round < 5; round++) {
    for (const [url, delays] of Object.entries(alone)) {
      delays.push(...(await delaysOf(await start(url, crypto.randomUUID(), 200), 200)));
    }
  }
  const crowd = await twoReaders(near, far, 50, 1000);
  const memory = [await memoryAfter(near, WARM_STREAMS), await memoryAfter(near, MORE_STREAMS)];
  for (const app of apps) app.kill();
  await postgres.crash();

  const rows = Object.entries({
    "One stream, plain pass-through": alone[`${near}/plain`],
    "One stream, first reader": alone[near],
    "50 streams, first reader": crowd.first,
    "50 streams, reader on another process": crowd.other,
  }).map(([name, delays]) => [name, median(delays).toFixed(1), quantile(delays, 0.95).toFixed(1)]);
  const [before, after] = memory.map((size) => size.toFixed(1));
  return `${table(["At 50 events a second each", "Median delay, ms", "95th percentile, ms"], rows)}

The process held ${before} MB after 1,000 finished streams, and ${after} MB after 10,000 more.`;
}
