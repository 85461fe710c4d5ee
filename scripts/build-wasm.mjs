import { join } from "node:path";
import { root, run } from "./shell.mjs";

const TARGET = "wasm32-unknown-unknown";

/** Each is a Cargo feature. */
const MODULES = ["client", "queue", "edge"];

/** Nothing recurses deeper than the values that the bridge copies in, and an overflow traps. */
const STACK_BYTES = 65_536;

/** Copy a struct with one instruction, not a word at a time. */
const COMPACT_COPIES = ["memcpy", "memmove", "memset"].map((kind) => `-Cllvm-args=--max-store-${kind}=1`);

export function buildWasm() {
  for (const name of MODULES) {
    // A folder each, or every build would undo the last one's.
    const targetDir = join(root, "target/wasm", name);
    const crate = ["--lib", "--crate-type", "cdylib", "--no-default-features", "--features", name];
    const link = ["--", `-Clink-arg=-zstack-size=${STACK_BYTES}`, ...COMPACT_COPIES];
    run(
      "cargo",
      ["rustc", "--quiet", "--release", "--locked", "--target", TARGET, "--target-dir", targetDir, ...crate, ...link],
      { quiet: true },
    );
    const compiled = join(targetDir, TARGET, "release/resilient_fetch.wasm");
    const shrink = ["-Oz", "--one-caller-inline-max-function-size=0", "--zero-filled-memory", "--strip-debug", "--strip-producers", "--strip-target-features"];
    run(
      process.execPath,
      ["node_modules/binaryen/bin/wasm-opt", compiled, ...shrink, "-o", `build/wasm/${name}.wasm`],
      { quiet: true },
    );
  }
}
