// The slow tests: the packed package in real bundlers, frameworks and test runners, and installed as a user would.

import { installPackages, installPacked, installPrograms } from "./setup.mjs";
import { run } from "./shell.mjs";

const files = process.argv.slice(2);

await import("./build.mjs");
installPackages("js-tests");
installPackages("toolchains");
installPrograms({ chromium: ["chromium", "chromium-browser", "google-chrome"] });
installPacked("toolchains");

const options = ["--test", "--test-concurrency=1", "--test-timeout=900000", "--test-reporter=spec"];
run(process.execPath, [...options, ...(files.length > 0 ? files : ["toolchains/*.test.mjs"])]);
