import { join } from "node:path";
import { root, run } from "./shell.mjs";

const TARGET = "wasm32-unknown-unknown";

/** Each is a Cargo feature. */
const MODULES = ["client", "reply", "queue", "edge", "unpack"];

/** Those that a page may need, and so that the no-wasm entries hold as JavaScript. */
const FOR_PAGES = ["client", "reply", "queue"];

/** Nothing recurses deeper than the values that the bridge copies in, and an overflow traps. */
const STACK_BYTES = 65_536;

/** Copy a struct with one instruction, not a word at a time, and leave loops as they are written. */
const COMPACT_CODE = ["max-store-memcpy=1", "max-store-memmove=1", "max-store-memset=1", "disable-lsr"].map(
  (flag) => `-Cllvm-args=--${flag}`,
);

const SHRINK = [
  "-Oz",
  "--one-caller-inline-max-function-size=0",
  "--zero-filled-memory",
  "--low-memory-unused",
  "--converge",
  "--reorder-functions-by-name",
  "--strip-debug",
  "--strip-producers",
];

/** @type {(tool: string, args: string[]) => void} */
const binaryen = (tool, args) => run(process.execPath, [`node_modules/binaryen/bin/${tool}`, ...args], { quiet: true });

/** @type {(name: string) => string} */
function compile(name) {
  // A folder each, or every build would undo the last one's.
  const targetDir = join(root, "target/wasm", name);
  const profile = ["--quiet", "--release", "--locked", "--target", TARGET, "--target-dir", targetDir];
  const crate = ["--lib", "--crate-type", "cdylib", "--no-default-features", "--features", name];
  run("cargo", ["rustc", ...profile, ...crate, "--", `-Clink-arg=-zstack-size=${STACK_BYTES}`, ...COMPACT_CODE], {
    quiet: true,
  });
  return join(targetDir, TARGET, "release/resilient_fetch.wasm");
}

export function buildWasm() {
  for (const name of MODULES) {
    const output = `build/wasm/${name}`;
    binaryen("wasm-opt", [compile(name), ...SHRINK, "--strip-target-features", "-o", `${output}.wasm`]);
    if (!FOR_PAGES.includes(name)) continue;
    const features = ["--enable-bulk-memory", "--enable-bulk-memory-opt", "--enable-nontrapping-float-to-int"];
    const lower = ["--llvm-nontrapping-fptoint-lowering", "--signext-lowering"];
    binaryen("wasm-opt", [`${output}.wasm`, ...features, ...lower, "-o", `${output}.lowered.wasm`]);
    // With any optimisation, wasm2js aborts on an unaligned store.
    binaryen("wasm2js", [`${output}.lowered.wasm`, ...features, "--emscripten", "-O0", "-o", `${output}.js`]);
  }
}
