// Builds whatever in dist/ is out of date. `--only=client,queue` leaves the other wasm modules as they were last built.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bind, compile, isDraft, MODULES, writeTypes } from "./build-wasm.mjs";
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
  const stamp = join(root, "build", `${output.replaceAll("/", "-")}.hash`);
  if (existsSync(join(root, output)) && existsSync(stamp) && readFileSync(stamp, "utf8") === inputs) return;
  for (const stale of [stamp, join(root, output)]) rmSync(stale, { recursive: true, force: true });
  mkdirSync(join(root, output), { recursive: true });
  await build();
  writeFileSync(stamp, inputs);
}

const all = Object.keys(MODULES);
const only = process.argv.find((argument) => argument.startsWith("--only="));
const wanted = only?.slice("--only=".length).split(",") ?? all;
if (!wanted.every((name) => all.includes(name))) {
  console.error(`${only}: the modules are ${all.join(", ")}.`);
  process.exit(1);
}

installPackages(".");
const tools = ["Cargo.lock", "package-lock.json", "scripts/bindgen", "scripts/build-wasm.mjs"];
const rust = hashOf("src", "Cargo.toml", ...tools) + (isDraft ? " draft" : "");
for (const name of wanted) {
  const [compiled, bound] = [`build/cargo/${name}`, `build/wasm/${name}`];
  await rebuild(compiled, rust, () => compile(name, compiled));
  await rebuild(bound, hashOf(compiled, ...tools), () => bind(name, compiled, bound));
  writeTypes(name, bound);
}

const missing = all.filter((name) => !existsSync(join(root, `build/wasm/${name}/module.wasm`)));
if (missing.length > 0) {
  console.error(`dist/ also needs ${missing.join(", ")}: build once without --only.`);
  process.exit(1);
}
const js = hashOf("build/wasm", "pkg-template", "tsconfig.json", "package-lock.json", "scripts/build-js.mjs");
await rebuild("dist", js, async () => (await import("./build-js.mjs")).buildJs());
