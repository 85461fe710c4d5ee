import { bundleSplit } from "../js-tests/support/bundle.mjs";
import { startWorkerd, worker } from "../js-tests/support/workerd.mjs";
import { forEachClient, NAMES } from "./clients/index.mjs";
import { withPages } from "./page.mjs";
import { median, table } from "./report.mjs";

/** @type {(sample: () => Promise<number[]>) => Promise<number[]>} The median of each figure. */
async function typical(sample) {
  const samples = [];
  while (samples.length < 5) samples.push(await sample());
  return samples[0].map((_, index) => median(samples.map((figures) => figures[index])));
}

/**
 * Runs in the page. The download, and the browser's own first Response, are kept out of the figure.
 * @param {string[]} names
 */
async function inPage(names) {
  const imports = {};
  for (const name of names) imports[`files/${name}`] = URL.createObjectURL(await (await fetch(`/${name}`)).blob());
  document.head.append(
    Object.assign(document.createElement("script"), { type: "importmap", text: JSON.stringify({ imports }) }),
  );
  await new Response("ok").text();
  const start = performance.now();
  await (await import("files/stdin.js")).default({ fetch: async () => new Response("ok") })("http://127.0.0.1/");
  return [performance.now() - start];
}

/** @type {(name: string) => Promise<number[]>} */
async function inChromium(name) {
  const { files } = await bundleSplit(`export { default } from "../bench/clients/${name}.mjs";`, {
    publicPath: "files",
  });
  return withPages(files, (evaluate) => typical(() => evaluate(inPage, [...files.keys()])));
}

/** @type {(name: string) => Promise<number[]>} When the page's code starts, and when a call that it makes at once ends. */
async function onSlowLink(name) {
  const { files } = await bundleSplit(`import make from "../bench/clients/${name}.mjs";
    const call = make({ fetch: async () => new Response("ok") });
    const started = performance.now();
    window.result = call("http://127.0.0.1/").then(() => [started, performance.now()]);`);
  return withPages(files, (_, loadSlowly) => typical(loadSlowly));
}

/** @type {(name: string) => Promise<number[]>} */
async function inWorkerd(name) {
  // The import is dynamic so that it runs inside the request, as the clock stands still at module scope.
  const source = `export default { async fetch() {
    const start = performance.now();
    await (await import("../bench/clients/${name}.mjs")).default({ fetch: async () => new Response("ok") })("http://127.0.0.1/");
    await scheduler.wait(0);
    return Response.json([performance.now() - start]);
  } };`;
  const { miniflare, url } = await startWorkerd(undefined, [await worker(source)]);
  return (await fetch(url)).json().finally(() => miniflare.dispose());
}

export default async function cold() {
  const times = await forEachClient(async (name) => [
    ...(await onSlowLink(name)),
    ...(await inChromium(name)),
    ...(await typical(() => inWorkerd(name))),
  ]);
  const ky = times[NAMES.indexOf("ky")];
  const rows = times.map(([starts, ends, chromium, workerd], index) => [
    NAMES[index],
    `${starts.toFixed(0)} (${(starts / ky[0]).toFixed(2)})`,
    ends.toFixed(0),
    `${chromium.toFixed(1)} (${(chromium / ky[2]).toFixed(1)})`,
    workerd.toFixed(0),
  ]);
  const slowLink = ["Slow link: the page's code starts, ms (× ky)", "Slow link: first result, ms"];
  return table(["Client", ...slowLink, "Import to first result: Chromium, ms (× ky)", "workerd, ms"], rows);
}
