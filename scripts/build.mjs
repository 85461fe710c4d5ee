// Builds dist/ unless it is already up to date.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installPackages } from "./setup.mjs";
import { root } from "./shell.mjs";

/** @type {(...paths: string[]) => string} */
function hashOf(...paths) {
  const hash = createHash("sha256");
  for (const path of paths.map((name) => join(root, name))) {
    const inside = statSync(path).isDirectory() ? readdirSync(path, { recursive: true, encoding: "utf8" }) : [""];
    for (const name of inside.toSorted()) {
      if (statSync(join(path, name)).isFile()) hash.update(name).update(readFileSync(join(path, name)));
    }
  }
  return hash.digest("hex");
}

/** @type {(output: string, inputs: string, build: () => unknown) => Promise<void>} */
async function rebuild(output, inputs, build) {
  const stamp = join(root, "build", `${output.replace("/", "-")}.hash`);
  if (existsSync(join(root, output)) && existsSync(stamp) && readFileSync(stamp, "utf8") === inputs) return;
  for (const stale of [stamp, join(root, output)]) rmSync(stale, { recursive: true, force: true });
  mkdirSync(join(root, output), { recursive: true });
  await build();
  writeFileSync(stamp, inputs);
}

installPackages(".");
const rust = hashOf("src", "Cargo.toml", "Cargo.lock", "scripts/build-wasm.mjs");
await rebuild("build/wasm", rust, async () => (await import("./build-wasm.mjs")).buildWasm());
const js = hashOf(
  "build/wasm",
  "pkg-template",
  "tsconfig.json",
  "package-lock.json",
  "scripts/build-js.mjs",
  "scripts/pack-wasm.mjs",
);
await rebuild("dist", js, async () => (await import("./build-js.mjs")).buildJs());
