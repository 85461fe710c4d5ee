// `npm run lint` checks; `npm run lint -- --fix` formats first.

import { installPackages } from "./setup.mjs";
import { run } from "./shell.mjs";

const fix = process.argv.includes("--fix");
installPackages(".");
installPackages("js-tests");

run("cargo", ["fmt", ...(fix ? [] : ["--check"])]);
run("js-tests/node_modules/.bin/prettier", [
  fix ? "--write" : "--check",
  "--log-level=warn",
  "**/*.{ts,tsx,js,jsx,mjs,cjs,css}",
]);
run("cargo", ["clippy", "--quiet", "--locked", "--all-targets", "--", "-D", "warnings"]);
run("cargo", ["clippy", "--quiet", "--locked", "--target", "wasm32-unknown-unknown", "--", "-D", "warnings"]);
run("js-tests/node_modules/.bin/oxlint", ["--deny-warnings"]);
run(process.execPath, ["node_modules/typescript/bin/tsc", "--strict", "--noEmit"]);
