import { startWorkerd, worker } from "../js-tests/support/workerd.mjs";
import { forEachClient } from "./clients/index.mjs";
import { withPages } from "./page.mjs";
import { median, table } from "./report.mjs";
import { bundleClient } from "./size.mjs";

/** @type {(sample: () => Promise<number>) => Promise<string>} */
async function typical(sample) {
  const samples = [];
  while (samples.length < 5) samples.push(await sample());
  return median(samples).toFixed(1);
}

/** Runs in the page. The download, and the browser's own first Response, are kept out of the figure. */
async function inPage() {
  const url = URL.createObjectURL(await (await fetch("/module.js")).blob());
  await new Response("ok").text();
  const start = performance.now();
  await (await import(url)).default({ fetch: async () => new Response("ok") })("http://127.0.0.1/");
  return performance.now() - start;
}

/** @type {(name: string) => Promise<number>} */
async function inWorkerd(name) {
  // The import is dynamic so that it runs inside the request, as the clock stands still at module scope.
  const source = `export default { async fetch() {
    const start = performance.now();
    await (await import("../bench/clients/${name}.mjs")).default({ fetch: async () => new Response("ok") })("http://127.0.0.1/");
    await scheduler.wait(0);
    return Response.json(performance.now() - start);
  } };`;
  const { miniflare, url } = await startWorkerd(undefined, [await worker(source)]);
  return (await fetch(url)).json().finally(() => miniflare.dispose());
}

export default async function cold() {
  const rows = await forEachClient(async (name) => [
    name,
    await withPages(await bundleClient(name), (evaluate) => typical(() => evaluate(inPage))),
    await typical(() => inWorkerd(name)),
  ]);
  return table(["Client", "Chromium, ms", "workerd, ms"], rows);
}
