import { fileURLToPath } from "node:url";
import { build } from "esbuild";

/** The folder whose node_modules holds the packed package. */
export const testRoot = fileURLToPath(new URL("..", import.meta.url));

/** Bundles a module's source as a user's build would, with the package that the folder `from` has. */
export async function bundle(contents, { from = testRoot, ...options } = {}) {
  const stdin = { contents, resolveDir: from };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false, ...options });
  return outputFiles[0].text;
}
