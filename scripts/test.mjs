// `npm test` runs all but js-tests/toolchains. `npm test -- <files>` runs only those tests of the packed package.

import { CHROMIUM, installPackages, installPacked, installPrograms, POSTGRES } from "./setup.mjs";
import { run } from "./shell.mjs";

const files = process.argv.slice(2);

await import("./build.mjs");
installPackages("js-tests");
installPrograms({
  ...CHROMIUM,
  ...POSTGRES,
  pgbouncer: ["pgbouncer"],
  "firefox-esr": ["firefox-esr", "firefox"],
  "nginx-light": ["nginx"],
  openssl: ["openssl"],
});
installPacked("js-tests", "examples");

if (files.length === 0) run("cargo", ["test", "--quiet", "--locked"]);
const options = ["--test", "--test-concurrency=2", "--test-timeout=300000", "--test-reporter=spec"];
run(process.execPath, [...options, ...(files.length > 0 ? files : ["js-tests/!(toolchains)/*.test.mjs", "examples/*/*.test.mjs"])]);
