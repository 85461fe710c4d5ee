import { forEachClient, load, NAMES } from "./clients/index.mjs";
import { startOrigin } from "./origin.mjs";
import { median, table } from "./report.mjs";

export default async function loopback() {
  const origin = await startOrigin({});
  const bare = async (/** @type {string} */ url) => (await fetch(url)).text();
  const clients = [bare, ...(await forEachClient(async (name) => (await load(name))({})))];
  const columns = [];
  for (const [atOnce, rounds] of [
    [1, 1500],
    [500, 11],
  ]) {
    /** @type {number[][]} */
    const latencies = clients.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [index, client] of clients.entries()) {
        const start = performance.now();
        await Promise.all(
          Array.from({ length: atOnce }, () =>
            client(origin.url).then(() => latencies[index].push(performance.now() - start)),
          ),
        );
      }
    }
    const [base, ...others] = latencies.map(median);
    const digits = atOnce === 1 ? 2 : 0;
    columns.push([
      base.toFixed(digits),
      ...others.map((latency) => `${latency < base ? "" : "+"}${(latency - base).toFixed(digits)}`),
    ]);
  }
  await origin.stop();
  return table(
    ["Client", "1 at once, ms", "500 at once, ms"],
    ["bare fetch", ...NAMES].map((name, index) => [name, ...columns.map((column) => column[index])]),
  );
}
