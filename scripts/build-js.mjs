import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { pack } from "./pack-wasm.mjs";
import { root, run } from "./shell.mjs";

const source = join(root, "pkg-template");
const ENTRIES = ["index", "queue", "workers", "react", "element"];

/** @type {(name: string) => Buffer} */
const readWasm = (name) => readFileSync(join(root, `build/wasm/${name}.wasm`));

/** @type {Map<string, string>} */
const packed = new Map();

/** How each build gets at a wasm module, as the source of `#wasm/<name>`. */
const LOADERS = {
  /** @param {string} name */
  inline(name) {
    const [wasm, unpacker] = [readWasm(name), readWasm("unpack").toString("base64")];
    if (!packed.has(name)) packed.set(name, pack(wasm));
    return `import { instantiateInline } from "./core/inline.js";
      export default (imports) => instantiateInline("${unpacker}", "${packed.get(name)}", ${wasm.length}, imports);`;
  },
  /** @param {string} name */
  javascript: (name) => `${readFileSync(join(root, `build/wasm/${name}.js`), "utf8")}\nexport default instantiate;`,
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
function bundle(folder, format, loader) {
  const isJavascript = loader === LOADERS.javascript;
  return build({
    absWorkingDir: source,
    entryPoints: ENTRIES.filter((name) => !isJavascript || name !== "workers").map((name) => `${name}.ts`),
    outdir: join(root, "dist", folder),
    bundle: true,
    minify: isJavascript,
    format,
    platform: format === "cjs" ? "node" : "neutral",
    target: "es2022",
    external: ["react", "cloudflare:*", "*.wasm"],
    plugins: [linkModules(loader)],
  });
}

export async function buildJs() {
  run(process.execPath, ["node_modules/typescript/bin/tsc", "--outDir", "dist/esm"], { quiet: true });
  cpSync(join(root, "dist/esm"), join(root, "dist/cjs"), { recursive: true });
  writeFileSync(join(root, "dist/cjs/package.json"), '{ "type": "commonjs" }\n');
  for (const format of /** @type {const} */ (["esm", "cjs"])) {
    await bundle(format, format, LOADERS.inline);
    await bundle(`${format}/no-wasm`, format, LOADERS.javascript);
  }
  await bundle("workerd", "esm", LOADERS.imported);
  for (const name of packed.keys()) writeFileSync(join(root, `dist/workerd/${name}.wasm`), readWasm(name));
}
