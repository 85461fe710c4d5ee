// Runs a script with a Rust that can build wasm and a Node that the test tools accept: the machine's own where they
// serve, else a copy from conda-forge.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { cache, isInstalled, useCondaForge } from "./conda-forge.mjs";
import { ask, run } from "./shell.mjs";

const TARGET = "wasm32-unknown-unknown";
const RUST = "1.96.0";

/** @type {(version: string | undefined, major: number, minor: number) => boolean} */
const atLeast = (version, major, minor) => {
  const [, first, second] = /(\d+)\.(\d+)/.exec(version ?? "")?.map(Number) ?? [];
  return first > major || (first === major && second >= minor);
};

const isRustRecent = () => atLeast(ask("rustc", ["--version"]), 1, 95);
const hasTarget = () => existsSync(ask("rustc", ["--print", "target-libdir", "--target", TARGET]) ?? "");

const rustPrefix = join(cache, `rust-${RUST}`);
if (isRustRecent() && !hasTarget() && !isInstalled(rustPrefix)) ask("rustup", ["target", "add", TARGET]);
if (!isRustRecent() || !hasTarget()) {
  const advice = `Install Rust 1.95 or later with "rustup target add ${TARGET}"`;
  useCondaForge(rustPrefix, [`rust=${RUST}`, `rust-std-${TARGET}=${RUST}`], advice);
}

const [script, ...args] = process.argv.slice(2);
const needsNewNode = !/(build|start)\.mjs$/.test(script) && !atLeast(process.version, 22, 19);
if (needsNewNode) useCondaForge(join(cache, "node-24"), ["nodejs=24"], "Install Node 22.19 or later");

Object.assign(process.env, {
  WRANGLER_SEND_METRICS: "false",
  NEXT_TELEMETRY_DISABLED: "1",
  DENO_NO_UPDATE_CHECK: "1",
  DO_NOT_TRACK: "1",
});
run(needsNewNode ? "node" : process.execPath, [script, ...args]);
