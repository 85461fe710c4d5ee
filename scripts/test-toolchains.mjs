// The packed package in real bundlers, frameworks and test runners, and installed as a user would,
// beside the released version, and against real servers. Then the core tests once more, on the no-wasm entries.

import { join } from "node:path";
import { buildReleased } from "./build-released.mjs";
import { cache, useCondaForge } from "./conda-forge.mjs";
import { CHROMIUM, installPackages, installPacked, installPrograms, POSTGRES, REDIS } from "./setup.mjs";
import { ask, run } from "./shell.mjs";

const files = process.argv.slice(2).filter((it) => !it.startsWith("--"));

await import("./build.mjs");
installPackages("js-tests");
installPackages("js-tests/toolchains");
installPrograms({ ...CHROMIUM, ...POSTGRES, ...REDIS, "nginx-light": ["nginx"] });
if (ask("llama-server", ["--version"]) === undefined) {
  useCondaForge(join(cache, "llama.cpp-9222"), ["llama.cpp=9222=cpu*"], "Put llama.cpp's llama-server on PATH");
}
buildReleased();
installPacked("js-tests/toolchains", "js-tests", "examples");

const options = ["--test", "--test-concurrency=1", "--test-timeout=900000", "--test-reporter=spec"];
run(process.execPath, [...options, ...(files.length > 0 ? files : ["js-tests/toolchains/*.test.mjs"])]);

if (files.length === 0) {
  const again = ["js-tests/{core,protection,streams}/*.test.mjs", "js-tests/queue/{delivery,restarts}.test.mjs"];
  run(process.execPath, ["--import", "./js-tests/support/use-no-wasm.mjs", ...options, ...again]);
}
