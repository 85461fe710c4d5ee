import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { packBytes } from "./inline-wasm.mjs";
import { root, run } from "./shell.mjs";

const source = join(root, "pkg-template");
const ENTRIES = ["index", "queue", "workers", "react", "element"];

/** How each build gets at a wasm module, as the source of `#wasm/<name>`. */
const LOADERS = {
  /** @param {string} name */
  inline(name) {
    const { packed, table } = packBytes(readFileSync(join(root, `build/wasm/${name}.wasm`)));
    return `import { instantiateInline } from "./core/inline.js";
      export default (imports) => instantiateInline("${packed}", ${JSON.stringify(table)}, imports);`;
  },
  /**
   * Workers may not compile bytes, but they can import a module.
   * @param {string} name
   */
  imported: (name) => `import module from "./${name}.wasm";
    export default (imports) => new WebAssembly.Instance(module, imports).exports;`,
};

/** @type {(loader: (name: string) => string) => import("esbuild").Plugin} */
const linkModules = (loader) => ({
  name: "link-modules",
  setup(plugin) {
    plugin.onResolve({ filter: /^#wasm\// }, ({ path }) => ({ path: path.slice("#wasm/".length), namespace: "wasm" }));
    plugin.onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({ contents: loader(path), resolveDir: source }));
    // One entry imports another rather than copying it, so that a program holds each wasm module once.
    plugin.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir, kind }) => {
      const entry = ENTRIES.find((name) => resolve(resolveDir, path) === join(source, `${name}.js`));
      return entry && kind !== "entry-point" ? { path: `./${entry}.js`, external: true } : undefined;
    });
  },
});

/** @type {(folder: string, format: "esm" | "cjs", loader: (name: string) => string) => Promise<unknown>} */
const bundle = (folder, format, loader) =>
  build({
    absWorkingDir: source,
    entryPoints: ENTRIES.map((name) => `${name}.ts`),
    outdir: join(root, "dist", folder),
    bundle: true,
    format,
    platform: format === "cjs" ? "node" : "neutral",
    target: "es2022",
    external: ["react", "cloudflare:*", "*.wasm"],
    plugins: [linkModules(loader)],
  });

export async function buildJs() {
  run(process.execPath, ["node_modules/typescript/bin/tsc", "--outDir", "dist/esm"], { quiet: true });
  cpSync(join(root, "dist/esm"), join(root, "dist/cjs"), { recursive: true });
  writeFileSync(join(root, "dist/cjs/package.json"), '{ "type": "commonjs" }\n');
  cpSync(join(root, "build/wasm"), join(root, "dist/workerd"), { recursive: true });
  await Promise.all([
    bundle("esm", "esm", LOADERS.inline),
    bundle("cjs", "cjs", LOADERS.inline),
    bundle("workerd", "esm", LOADERS.imported),
  ]);
}
