import { brotliCompressSync, gzipSync } from "node:zlib";
import { bundle } from "../js-tests/support/bundle.mjs";
import { forEachClient } from "./clients/index.mjs";
import { table } from "./report.mjs";

/** @type {(name: string) => Promise<string>} */
export const bundleClient = (name) =>
  bundle(`export { default } from "../bench/clients/${name}.mjs";`, { minify: true });

/** @type {(name: string, code: string) => string[]} */
function row(name, code) {
  const forms = [Buffer.from(code), gzipSync(code, { level: 9 }), brotliCompressSync(code)];
  return [name, ...forms.map(({ length }) => (length / 1000).toFixed(1))];
}

export default async function size() {
  const rows = await forEachClient(async (name) => row(name, await bundleClient(name)));
  const noWasm = await bundle('export { ResilientFetch } from "resilient-fetch/no-wasm";', { minify: true });
  rows.push(row("resilient-fetch/no-wasm", noWasm));
  return table(["Client", "Minified, KB", "Gzipped, KB", "Brotli, KB"], rows);
}
