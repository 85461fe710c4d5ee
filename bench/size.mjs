import { brotliCompressSync } from "node:zlib";
import { bundleSplit, gzippedSizes } from "../js-tests/support/bundle.mjs";
import { forEachClient } from "./clients/index.mjs";
import { table } from "./report.mjs";

const CLIENT = 'export { ResilientFetch } from "resilient-fetch';

/** @type {(name: string, source: string) => Promise<string[]>} */
async function row(name, source) {
  const built = await bundleSplit(source);
  const { before, inAll } = gzippedSizes(built);
  const brotli = [...built.files.values()].reduce((sum, code) => sum + brotliCompressSync(code).length, 0);
  return [name, ...[before, inAll, brotli].map((bytes) => (bytes / 1000).toFixed(1))];
}

export default async function size() {
  const rows = await forEachClient((name) => row(name, `export { default } from "../bench/clients/${name}.mjs";`));
  rows.push(await row("with `/eager`", `${CLIENT}"; import "resilient-fetch/eager";`));
  rows.push(await row("with `/queue`", `${CLIENT}"; export * from "resilient-fetch/queue";`));
  rows.push(await row("`/no-wasm`", `${CLIENT}/no-wasm";`));
  return table(["Client", "Before the page's code runs, KB gzipped", "In all, KB gzipped", "In all, KB Brotli"], rows);
}
