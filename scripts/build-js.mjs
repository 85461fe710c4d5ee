// Bundles pkg-template/ into dist/, once for each way of getting at the wasm.

import { createHash } from "node:crypto";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { build, transformSync } from "esbuild";
import { isDraft } from "./build-wasm.mjs";
import { root, run } from "./shell.mjs";

const source = join(root, "pkg-template");
const PAGE_ENTRIES = ["index", "queue", "react", "element"];
const BROWSER_ENTRIES = [...PAGE_ENTRIES, "eager", "ai", "otel", "testing"];
const ENTRIES = [...BROWSER_ENTRIES, "server", "workers"];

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

/** @type {(name: string) => string} Where the module's imports were numbered, esbuild renames the glue's to match. */
function glueSource(name) {
  const text = readBuilt(name, "module.js").toString();
  if (!existsSync(join(root, "build/wasm", name, "imports.txt"))) return text;
  const imports = readBuilt(name, "imports.txt").toString().split("\n");
  const mangleCache = Object.fromEntries(imports.map((old, index) => [old, `_${index}`]));
  return transformSync(text, { mangleProps: new RegExp(`^(${imports.join("|")})$`), mangleCache }).code;
}

/**
 * wasm-bindgen's glue as the `Glue` of core/core.ts.
 * @type {(name: string) => string}
 */
const glue = (name) => `
  function glue({ TextDecoder, TextEncoder, setTimeout, clearTimeout, flatten, WebAssembly, FinalizationRegistry, document }) {
    ${glueSource(name)}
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
 * @property {Record<string, string>} [files] More output files, or other sources for the entries' own, by name.
 * @property {(path: string, importer: string) => string | undefined} [redirect] Gives another source for an import.
 */

/** @type {(name: string) => string} */
const inlineLoader = (name) => `import { loader } from "./core/core.js";
  import { compileNow } from "./core/compile.js";
  ${glue(name)}
  export default /* @__PURE__ */ loader(glue, () => compileNow("${packed(name)}"));`;

/** A draft has only one module of the client. */
const [PAGE, REPLY, COMPACT] = isDraft ? ["client", "client", "client"] : ["page", "reply", "compact"];

/** @type {(name: string) => string} */
const compact = (name) => (name === "client" ? COMPACT : name);

/** @type {Record<string, () => string>} */
const BROWSER_LOADERS = {
  client: () => 'export { default } from "#wasm/page";',
  page: () => `import { loader } from "./core/core.js";
    ${glue(PAGE)}
    export const wasm = { packed: "${packed(PAGE)}" };
    export default loader(glue, () => wasm.compile());`,
  // A queue must work offline, so it brings the client's core.
  queue: () => `import "./shell/eager.js"; ${inlineLoader("queue")}`,
  reply: () => `import load from "#wasm/reply-module";
    import { lazyCore } from "./core/shared-core.js";
    const core = /* @__PURE__ */ lazyCore(load);
    export const withCore = (work) => core().enter(work);`,
  "reply-module": () => inlineLoader(REPLY),
};

/** @satisfies {Record<string, Flavour>} */
const FLAVOURS = {
  inline: { entries: ENTRIES, loader: inlineLoader },
  browser: {
    entries: BROWSER_ENTRIES,
    loader: (name) => BROWSER_LOADERS[name](),
    // A bundler keeps or drops a whole file.
    files: {
      eager: "shell/eager",
      core: "shell/core",
      loading: "shell/loading",
      compile: "core/compile",
      messages: "messages/index",
      "to-response": "to-response",
    },
    redirect(path, importer) {
      if (path === "client" && importer === "index") return "shell/client";
      // The core has a copy. A file that it shared with the shell would cost a page in esbuild another round trip.
      if (path === "messages/index" && /^(driver|sdk)\//.test(importer)) return path;
    },
  },
  // Workers may not compile bytes, but they can import a module.
  workerd: {
    entries: ENTRIES,
    loader: (name) => `import { loader } from "./core/core.js";
      import module from "./${name}.wasm";
      ${glue(compact(name))}
      export default /* @__PURE__ */ loader(glue, () => ({ engine: WebAssembly, module }));`,
  },
  noWasm: {
    entries: PAGE_ENTRIES,
    minify: true,
    loader: (name) => `import { loader } from "./core/core.js";
      import { translatedWasm } from "./core/no-wasm.js";
      ${glue(compact(name))}
      ${translation(compact(name))}
      export default /* @__PURE__ */ loader(glue, () => translatedWasm(translation, ${JSON.stringify(bigintCasts(compact(name)))}));`,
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

/** @type {(flavour: Flavour) => Record<string, string>} The source of each output file. */
const filesOf = ({ entries, files }) => ({ ...Object.fromEntries(entries.map((name) => [name, name])), ...files });

/** @type {(path: string) => string} */
const moduleName = (path) =>
  relative(source, path)
    .replaceAll("\\", "/")
    .replace(/\.[jt]s$/, "");

/** @type {(flavour: Flavour) => import("esbuild").Plugin} */
const linkModules = (flavour) => ({
  name: "link-modules",
  setup(plugin) {
    const { loader, sharedModule, redirect } = flavour;
    if (flavour !== FLAVOURS.browser) {
      plugin.onResolve({ filter: /^#wasm\/reply$/ }, () => ({ path: join(source, "driver/instance.ts") }));
    } else {
      // `checkLedger` needs the server half, which has no build for browsers.
      plugin.onResolve({ filter: /\/server\.js$/ }, () => ({
        path: "../esm/server.js",
        external: true,
        sideEffects: false,
      }));
    }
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
    // One file imports another rather than copying it, so that a program holds each wasm module once.
    const files = Object.entries(filesOf(flavour));
    plugin.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir, importer }) => {
      const wanted = moduleName(resolve(resolveDir, path));
      const other = redirect?.(wanted, moduleName(importer));
      if (other) return { path: join(source, `${other}.ts`) };
      const [file] = files.find(([, name]) => name === wanted) ?? [];
      return file ? { path: `./${file}.js`, external: true, sideEffects: file === "eager" } : undefined;
    });
  },
});

/** @type {(folder: string, format: "esm" | "cjs", flavour: Flavour) => Promise<unknown>} */
function bundle(folder, format, flavour) {
  const entryPoints = Object.entries(filesOf(flavour)).map(([out, name]) => ({ in: `${name}.ts`, out }));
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
  await bundle("browser", "esm", FLAVOURS.browser);
  await bundle("workerd", "esm", FLAVOURS.workerd);
  await build({
    entryPoints: [join(source, "cli.ts")],
    outdir: join(root, "dist"),
    bundle: true,
    format: "esm",
    platform: "node",
  });
  for (const name of ["client", "queue", "edge"]) {
    writeFileSync(join(root, `dist/workerd/${name}.wasm`), readBuilt(compact(name), "module.wasm"));
  }
  if (isDraft) return;
  writeFileSync(join(root, "dist/client.wasm"), withCustomSection(readBuilt("slim", "module.wasm"), slimMark()));
}
