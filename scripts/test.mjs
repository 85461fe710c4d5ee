// `npm test` runs the Rust tests and the quick suite, and `--slow` the slow one. `npm test -- <files>` runs only those.

import { CHROMIUM, installPackages, installPacked, installPrograms, POSTGRES, REDIS } from "./setup.mjs";
import { run } from "./shell.mjs";
import { QUICK, SLOW } from "./suites.mjs";

const files = process.argv.includes("--slow") ? SLOW : process.argv.slice(2).filter((it) => !it.startsWith("--"));

await import("./build.mjs");
installPackages("js-tests");
installPrograms({
  ...CHROMIUM,
  ...POSTGRES,
  pgbouncer: ["pgbouncer"],
  ...REDIS,
  "firefox-esr": ["firefox-esr", "firefox"],
  "nginx-light": ["nginx"],
  openssl: ["openssl"],
});
installPacked("js-tests", "examples");

if (files.length === 0) run("cargo", ["test", "--quiet", "--locked"]);
const options = ["--test", "--test-concurrency=2", "--test-timeout=300000", "--test-reporter=spec"];
run(process.execPath, [...options, ...(files.length > 0 ? files : QUICK)]);
