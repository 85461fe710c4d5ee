// `npm run lint` checks; `npm run lint -- --fix` formats first.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { installPackages } from "./setup.mjs";
import { root, run } from "./shell.mjs";

const fix = process.argv.includes("--fix");
// The TypeScript imports types that the build generates.
await import("./build.mjs");
installPackages("js-tests");

for (const manifest of ["Cargo.toml", "fuzz/Cargo.toml"]) {
  run("cargo", ["fmt", "--all", "--manifest-path", manifest, ...(fix ? [] : ["--check"])]);
}
run("js-tests/node_modules/.bin/prettier", [
  fix ? "--write" : "--check",
  "--log-level=warn",
  "**/*.{ts,tsx,js,jsx,mjs,cjs,css}",
]);
for (const scope of [
  ["--all-targets"],
  ["--package", "bindgen-tool"],
  ["--target", "wasm32-unknown-unknown"],
  ["--manifest-path", "fuzz/Cargo.toml", "--no-default-features"],
]) {
  run("cargo", ["clippy", "--quiet", "--locked", ...scope, "--", "-D", "warnings"]);
}
const features = readdirSync(join(root, "src/policy/features"), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name.replaceAll("_", "-"));
for (const off of features) {
  const rest = ["--no-default-features", "--features", features.filter((name) => name !== off).join()];
  // What only that feature uses is unused then.
  run("cargo", ["rustc", "--quiet", "--locked", "--lib", "--profile", "check", ...rest, "--", "-A", "unused"]);
}
run("js-tests/node_modules/.bin/oxlint", ["--deny-warnings"]);
run(process.execPath, ["node_modules/typescript/bin/tsc", "--strict", "--noEmit"]);
