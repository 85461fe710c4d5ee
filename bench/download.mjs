import { ResilientFetch } from "resilient-fetch";
import { startOrigin } from "./origin.mjs";
import { median, table, withSpread } from "./report.mjs";

const MEGABYTES = 500;
const ROUNDS = 45;

const client = new ResilientFetch();

/** @type {(response: Response) => Promise<number>} */
async function iterate({ body }) {
  let bytes = 0;
  for await (const chunk of body) bytes += chunk.length;
  return bytes;
}

/** @type {(response: Response) => Promise<number>} */
async function read({ body }) {
  let bytes = 0;
  for (let reader = body.getReader(), chunk; (chunk = (await reader.read()).value);) bytes += chunk.length;
  return bytes;
}

/** @type {Record<string, (url: string) => Promise<number>>} */
const CLIENTS = {
  "`fetch`": (url) => fetch(url).then(iterate),
  "`client.fetch`": (url) => client.fetch(url).then(iterate),
  "`client.fetch`, through `getReader`": (url) => client.fetch(url).then(read),
  "`client.fetch` with `onProgress`": (url) => client.fetch(url, { onProgress() {} }).then(iterate),
};

/** @type {(get: (typeof CLIENTS)[string], url: string) => Promise<number>} */
async function megabytesASecond(get, url) {
  globalThis.gc();
  const start = performance.now();
  const bytes = await get(url);
  if (bytes !== MEGABYTES * 1e6) throw new Error(`${bytes} bytes arrived`);
  return (MEGABYTES * 1000) / (performance.now() - start);
}

export default async function download() {
  const [origin, clients] = [await startOrigin({ megabytes: MEGABYTES }), Object.values(CLIENTS)];
  /** @type {number[][]} */
  const speeds = clients.map(() => []);
  for (const get of clients) await megabytesASecond(get, origin.url);
  for (let round = 0; round < ROUNDS; round++) {
    // A different client goes first each time.
    for (let turn = round; turn < round + clients.length; turn++) {
      speeds[turn % clients.length].push(await megabytesASecond(clients[turn % clients.length], origin.url));
    }
  }
  await origin.stop();
  const rows = Object.keys(CLIENTS).map((name, index) => [
    name,
    median(speeds[index]).toFixed(0),
    withSpread(speeds[index].map((speed, round) => speed / speeds[0][round])),
  ]);
  return table(["Client", "MB a second", "÷ `fetch`"], rows);
}
