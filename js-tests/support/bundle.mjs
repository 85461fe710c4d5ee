import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

/** The folder whose node_modules holds the packed package. */
export const testRoot = fileURLToPath(new URL("..", import.meta.url));

/** Bundles a module's source as a user's build would, with the package that the folder `from` has. */
export async function bundle(contents, { from = testRoot, ...options } = {}) {
  const stdin = { contents, resolveDir: from };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false, ...options });
  return outputFiles[0].text;
}

/**
 * As a production build that splits code. `files` has each by name, the entry as `stdin.js`, and `first` names those
 * that load before the entry's own code runs.
 */
export async function bundleSplit(contents, options = {}) {
  const stdin = { contents, resolveDir: testRoot };
  const settings = { bundle: true, splitting: true, minify: true, format: "esm", write: false, metafile: true };
  const { outputFiles, metafile } = await build({ stdin, outdir: ".", ...settings, ...options });
  const first = new Set(["stdin.js"]);
  for (const name of first) {
    for (const { path, kind } of metafile.outputs[name].imports) if (kind === "import-statement") first.add(path);
  }
  return { files: new Map(outputFiles.map(({ path, text }) => [basename(path), text])), first };
}

/** The bytes of a split build that load before the entry's own code runs, and in all. */
export function gzippedSizes({ files, first }) {
  const sizeOf = (names) => [...names].reduce((sum, name) => sum + gzipSync(files.get(name)).length, 0);
  return { before: sizeOf(first), inAll: sizeOf(files.keys()) };
}
