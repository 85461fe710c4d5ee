// Bundles pkg-template/ into dist/, once for each way of getting at the wasm.

import { createHash } from "node:crypto";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { isDraft } from "./build-wasm.mjs";
import { root, run } from "./shell.mjs";

const source = join(root, "pkg-template");
const PAGE_ENTRIES = ["index", "queue", "react", "element"];
const ENTRIES = [...PAGE_ENTRIES, "server", "workers", "ai", "otel", "testing"];

const WASM_FILE_TYPES = `/** What a bundler makes of the file, for \`init\`: its URL, or on Workers its module. */
declare const source: string | WebAssembly.Module;
export default source;
`;

/** @type {(name: string, file: string) => Buffer} */
const readBuilt = (name, file) => readFileSync(join(root, "build/wasm", name, file));

/**
 * Base64 of the plain wasm would gzip a third worse, and pass the size at which Vite warns.
 * @type {(name: string) => string}
 */
const packed = (name) => readBuilt(name, "module.deflated").toString("base64");

/**
 * wasm-bindgen's glue, unedited, as the `Glue` of core/core.ts.
 * @type {(name: string) => string}
 */
const glue = (name) => `
  function glue({ TextDecoder, TextEncoder, setTimeout, clearTimeout, WebAssembly, FinalizationRegistry, document }) {
    ${readBuilt(name, "module.js")}
    return wasm_bindgen;
  }`;

/**
 * wasm2js's output, as the `Translation` of core/no-wasm.ts.
 * @type {(name: string) => string}
 */
function translation(name) {
  // wasm2js has no hook for the moment when memory grows.
  const parts = readBuilt(name, "no-wasm.js").toString().split("buffer = newBuffer;");
  if (parts.length !== 2) throw new Error("wasm2js no longer grows memory in the way that this script expects.");
  return `function translation({ Error, detach }) {
    ${parts.join("detach(buffer); buffer = newBuffer;")}
    return instantiate;
  }`;
}

/**
 * The glue's imports that make a BigInt of a 64-bit integer. serde-wasm-bindgen calls one when it is given a BigInt.
 * @type {(name: string) => string[]}
 */
function bigintCasts(name) {
  const cast = /(\w+): function\(arg0\) \{\s*\/\/ Cast intrinsic for `[IU]64 -> Externref`/g;
  return Array.from(readBuilt(name, "module.js").toString().matchAll(cast), ([, found]) => found);
}

/** Names the custom section by which `init` knows the client.wasm that its glue was made for. */
const slimMark = () => `resilient-fetch ${createHash("sha256").update(readBuilt("slim", "module.wasm")).digest("hex")}`;

/** @type {(wasm: Buffer, name: string) => Buffer} The name is ASCII and under 127 bytes, so each length is one byte. */
const withCustomSection = (wasm, name) =>
  Buffer.concat([wasm, Buffer.of(0, name.length + 1, name.length), Buffer.from(name)]);

/**
 * @typedef {object} Flavour
 * @property {string[]} entries
 * @property {(name: string) => string} loader The source of `#wasm/<name>`.
 * @property {string} [sharedModule] One module that serves every entry, from a file of its own.
 * @property {boolean} [minify]
 */

/** @satisfies {Record<string, Flavour>} */
const FLAVOURS = {
  inline: {
    entries: ENTRIES,
    loader: (name) => `import { loader } from "./core/core.js";
      import { inlineWasm } from "./core/compile.js";
      ${glue(name)}
      export default /* @__PURE__ */ loader(glue, () => inlineWasm("${packed(name)}"));`,
  },
  // Workers may not compile bytes, but they can import a module.
  workerd: {
    entries: ENTRIES,
    loader: (name) => `import { loader } from "./core/core.js";
      import module from "./${name}.wasm";
      ${glue(name)}
      export default /* @__PURE__ */ loader(glue, () => ({ engine: WebAssembly, module }));`,
  },
  noWasm: {
    entries: PAGE_ENTRIES,
    minify: true,
    loader: (name) => `import { loader } from "./core/core.js";
      import { translatedWasm } from "./core/no-wasm.js";
      ${glue(name)}
      ${translation(name)}
      export default /* @__PURE__ */ loader(glue, () => translatedWasm(translation, ${JSON.stringify(bigintCasts(name))}));`,
  },
  slim: {
    entries: [...PAGE_ENTRIES, "slim"],
    sharedModule: "slim",
    loader: (name) => `import { loader } from "./core/core.js";
      import { SuppliedWasm } from "./core/supplied-wasm.js";
      ${glue(name)}
      export const supplied = new SuppliedWasm("${slimMark()}");
      export const load = loader(glue, () => supplied.get());`,
  },
};

/** @type {(flavour: Flavour) => import("esbuild").Plugin} */
const linkModules = ({ loader, sharedModule }) => ({
  name: "link-modules",
  setup(plugin) {
    plugin.onResolve({ filter: /^#wasm\// }, ({ path, kind }) => ({
      path: path.slice("#wasm/".length),
      namespace: sharedModule && kind !== "entry-point" ? "shared" : "wasm",
    }));
    // By name, since a default export does not survive the trip through CommonJS.
    plugin.onLoad({ filter: /./, namespace: "shared" }, () => ({
      contents: 'export { load as default, supplied } from "./loader.js";',
    }));
    plugin.onResolve({ filter: /./, namespace: "shared" }, ({ path }) => ({ path, external: true }));
    plugin.onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({ contents: loader(path), resolveDir: source }));
    // One entry imports another rather than copying it, so that a program holds each wasm module once.
    plugin.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir, kind }) => {
      const entry = ENTRIES.find((name) => resolve(resolveDir, path) === join(source, `${name}.js`));
      return entry && kind !== "entry-point" ? { path: `./${entry}.js`, external: true } : undefined;
    });
  },
});

/** @type {(folder: string, format: "esm" | "cjs", flavour: Flavour) => Promise<unknown>} */
function bundle(folder, format, flavour) {
  const entryPoints = flavour.entries.map((name) => ({ in: `${name}.ts`, out: name }));
  if (flavour.sharedModule) entryPoints.push({ in: `#wasm/${flavour.sharedModule}`, out: "loader" });
  return build({
    absWorkingDir: source,
    entryPoints,
    outdir: join(root, "dist", folder),
    bundle: true,
    minify: flavour.minify ?? false,
    format,
    platform: format === "cjs" ? "node" : "neutral",
    target: "es2022",
    external: ["react", "@opentelemetry/api", "cloudflare:*", "*.wasm"],
    plugins: [linkModules(flavour)],
  });
}

export async function buildJs() {
  run(process.execPath, ["node_modules/typescript/bin/tsc", "--outDir", "dist/esm"], { quiet: true });
  cpSync(join(root, "node_modules/fflate/LICENSE"), join(root, "dist/LICENSE-fflate"));
  cpSync(join(source, "generated"), join(root, "dist/esm/generated"), { recursive: true });
  writeFileSync(join(root, "dist/esm/client-wasm.d.ts"), WASM_FILE_TYPES);
  cpSync(join(root, "dist/esm"), join(root, "dist/cjs"), { recursive: true });
  writeFileSync(join(root, "dist/cjs/package.json"), '{ "type": "commonjs" }\n');
  for (const format of /** @type {const} */ (["esm", "cjs"])) {
    await bundle(format, format, FLAVOURS.inline);
    if (isDraft) continue;
    await bundle(`${format}/no-wasm`, format, FLAVOURS.noWasm);
    await bundle(`${format}/slim`, format, FLAVOURS.slim);
  }
  await bundle("workerd", "esm", FLAVOURS.workerd);
  for (const name of ["client", "queue", "edge"]) {
    writeFileSync(join(root, `dist/workerd/${name}.wasm`), readBuilt(name, "module.wasm"));
  }
  if (isDraft) return;
  writeFileSync(join(root, "dist/client.wasm"), withCustomSection(readBuilt("slim", "module.wasm"), slimMark()));
}
