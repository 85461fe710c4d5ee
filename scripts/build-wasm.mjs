// From Rust to a wasm module with its glue, its types and, for the no-wasm entries, its translation to JavaScript.

import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { deflateRawSync } from "node:zlib";
import { ask, root, run } from "./shell.mjs";

const TARGET = "wasm32-unknown-unknown";
const TARGET_DIR = "target/wasm";
const STACK_BYTES = 256 * 1024;

/** A draft builds in seconds: it is not shrunk, and has no slim or no-wasm entries. */
export const isDraft = process.argv.includes("--draft");
const PROFILE = isDraft ? "draft" : "release";

/** @type {Record<string, { features: string, hasTypes: boolean, hasNoWasm: boolean, isInlined: boolean }>} */
export const MODULES = {
  client: { features: "client,reply", hasTypes: true, hasNoWasm: false, isInlined: true },
  queue: { features: "queue", hasTypes: true, hasNoWasm: true, isInlined: true },
  edge: { features: "edge", hasTypes: true, hasNoWasm: false, isInlined: true },
  ...(!isDraft && {
    // The client again, in fewer bytes: for Workers, which start often, and for the no-wasm entries.
    compact: { features: "client,reply", hasTypes: false, hasNoWasm: true, isInlined: false },
    slim: { features: "client,reply,queue", hasTypes: false, hasNoWasm: false, isInlined: false },
    // For browsers: the client without what only servers use, and `toResponse` for the page that imports it.
    page: { features: "page", hasTypes: false, hasNoWasm: false, isInlined: true },
    reply: { features: "reply", hasTypes: false, hasNoWasm: false, isInlined: true },
  }),
};

/** One `memory.copy` is shorter than a run of loads and stores, and a little slower. */
const SMALLER = ["-Cllvm-args=-max-store-memcpy=1"];
/** A tenth faster than `z` or more, and up to a fifth larger. */
const FASTER = ["-Copt-level=s"];

/** @type {Record<string, string[]>} */
const CODEGEN = { client: FASTER, edge: FASTER, page: SMALLER, queue: SMALLER, reply: SMALLER, slim: SMALLER };

/** What rustc uses, beyond what binaryen assumes. */
const WASM_FEATURES = ["--enable-bulk-memory", "--enable-bulk-memory-opt", "--enable-nontrapping-float-to-int"];

const SHRINK = [
  // The stack comes first and grows down, so the lowest kilobyte is reached only on the way to a trap.
  ["--low-memory-unused", "--zero-filled-memory"],
  // Large functions gzip worse, and are slower to compile for a first call.
  ["--one-caller-inline-max-function-size", "0"],
  ["--gufa", "-Oz", "--flatten", "--rereloop", "-Oz", "-Oz"],
  // This puts the copies of each generic function side by side, where deflate finds them.
  ["--reorder-functions-by-name"],
  ["--strip-debug", "--strip-producers", "--strip-target-features"],
].flat();

/** @type {(tool: string, args: string[]) => void} */
const binaryen = (tool, args) =>
  run(process.execPath, [`node_modules/binaryen/bin/${tool}`, ...WASM_FEATURES, ...args], { quiet: true });

/** @type {(path: string) => string} */
const read = (path) => readFileSync(join(root, path), "utf8");

/** @type {(name: string, output: string) => void} */
export function compile(name, output) {
  const rustFlags = [
    // wasm2js can translate neither.
    "-Ctarget-feature=-reference-types,-multivalue",
    // Panic locations would hold this machine's paths.
    `--remap-path-prefix=${resolve(root)}=.`,
    `--remap-path-prefix=${process.env.CARGO_HOME || join(homedir(), ".cargo")}=cargo`,
    `--remap-path-prefix=${ask("rustc", ["--print", "sysroot"])}=rust`,
  ];
  const profile = ["--quiet", "--profile", PROFILE, "--locked", "--target", TARGET, "--target-dir", TARGET_DIR];
  const crate = ["--lib", "--crate-type", "cdylib", "--no-default-features", "--features", MODULES[name].features];
  // pkg-template/core/core.ts resets the stack pointer after a trap.
  const link = [`-Clink-arg=-zstack-size=${STACK_BYTES}`, "-Clink-arg=--export=__stack_pointer"];
  const codegen = CODEGEN[name] ?? [];
  const env = { ...process.env, CARGO_ENCODED_RUSTFLAGS: rustFlags.join("\x1f") };
  run("cargo", ["rustc", ...profile, ...crate, "--", ...link, ...codegen], { env, quiet: true });
  copyFileSync(join(root, TARGET_DIR, TARGET, PROFILE, "resilient_fetch.wasm"), join(root, output, "module.wasm"));
}

/**
 * Writes module.js (the glue), module.d.ts, module.wasm, module.deflated and perhaps no-wasm.js or imports.txt.
 * @type {(name: string, compiled: string, output: string) => void}
 */
export function bind(name, compiled, output) {
  const tool = ["--quiet", "--locked", "--package", "bindgen-tool"];
  const flags = name === "page" ? ["--number-imports"] : [];
  run("cargo", ["run", ...tool, "--", `${compiled}/module.wasm`, output, ...flags], { quiet: true });
  if (isDraft) {
    const wasm = readFileSync(join(root, output, "module_bg.wasm"));
    writeFileSync(join(root, output, "module.wasm"), wasm);
    return writeFileSync(join(root, output, "module.deflated"), deflateRawSync(wasm, { level: 1 }));
  }
  binaryen("wasm-opt", [`${output}/module_bg.wasm`, ...SHRINK, "-o", `${output}/module.wasm`]);
  const deflate = ["--bin", "deflate", "--", `${output}/module.wasm`, `${output}/module.deflated`];
  if (MODULES[name].isInlined) run("cargo", ["run", ...tool, ...deflate], { quiet: true });
  if (MODULES[name].hasNoWasm) translate(output);
}

/** @type {(folder: string) => void} */
function translate(folder) {
  const wide = read(`${folder}/module_bg.wasm.d.ts`).match(/^.*\bbigint\b.*$/m);
  if (wide) throw new Error(`wasm2js splits 64-bit integers, which the glue does not expect. Use f64 in: ${wide}`);
  const lower = ["--llvm-nontrapping-fptoint-lowering", "--signext-lowering"];
  binaryen("wasm-opt", [`${folder}/module.wasm`, ...lower, "-o", `${folder}/lowered.wasm`]);
  // With any optimisation, wasm2js aborts on an unaligned store.
  binaryen("wasm2js", [`${folder}/lowered.wasm`, "--emscripten", "-O0", "-o", `${folder}/no-wasm.js`]);
}

/**
 * Turns the glue's global namespace into a module that pkg-template/ imports types from, and that is published.
 * @type {(name: string, bound: string) => void}
 */
export function writeTypes(name, bound) {
  if (!MODULES[name].hasTypes) return;
  const namespace = /^declare namespace wasm_bindgen \{\n(.*?)^\}/ms.exec(read(`${bound}/module.d.ts`));
  if (!namespace) throw new Error(`${bound}/module.d.ts has no wasm_bindgen namespace.`);
  // Users' `lib` need not have Symbol.dispose.
  const types = namespace[1].replaceAll(/^ {4}/gm, "").replaceAll(/^ *\[Symbol\.dispose\].*\n/gm, "");
  mkdirSync(join(root, "pkg-template/generated"), { recursive: true });
  writeFileSync(join(root, `pkg-template/generated/${name}.d.ts`), `${types}export {};\n`);
}
