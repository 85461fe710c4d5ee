import { ResilientFetch } from "resilient-fetch";
import { startOrigin } from "./origin.mjs";
import { median, table, withSpread } from "./report.mjs";

const MEGABYTES = 500;
const ROUNDS = 15;

const client = new ResilientFetch();

/** @type {Record<string, (url: string) => Promise<Response>>} */
const CLIENTS = {
  "`fetch`": (url) => fetch(url),
  "`client.fetch`": (url) => client.fetch(url),
  "`client.fetch` with `onProgress`": (url) => client.fetch(url, { onProgress() {} }),
};

/** @type {(get: (typeof CLIENTS)[string], url: string) => Promise<number>} */
async function megabytesASecond(get, url) {
  globalThis.gc();
  const start = performance.now();
  let bytes = 0;
  for await (const chunk of (await get(url)).body) bytes += chunk.length;
  if (bytes !== MEGABYTES * 1e6) throw new Error(`${bytes} bytes arrived`);
  return (MEGABYTES * 1000) / (performance.now() - start);
}

export default async function download() {
  const [origin, clients] = [await startOrigin({ megabytes: MEGABYTES }), Object.values(CLIENTS)];
  /** @type {number[][]} */
  const speeds = clients.map(() => []);
  for (const get of clients) await megabytesASecond(get, origin.url);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, get] of clients.entries()) speeds[index].push(await megabytesASecond(get, origin.url));
  }
  await origin.stop();
  const rows = Object.keys(CLIENTS).map((name, index) => [
    name,
    median(speeds[index]).toFixed(0),
    withSpread(speeds[index].map((speed, round) => speed / speeds[0][round])),
  ]);
  return table(["Client", "MB a second", "÷ `fetch`"], rows);
}
