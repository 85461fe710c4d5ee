// `npm run bench` runs every benchmark. `npm run bench -- size calls` runs only those.

import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { CHROMIUM, installPackages, installPacked, installPrograms, POSTGRES, REDIS } from "./setup.mjs";
import { root, run } from "./shell.mjs";

await import("./build.mjs");
installPackages("js-tests");
installPrograms({ ...CHROMIUM, ...POSTGRES, ...REDIS });
installPacked("js-tests");
rmSync(join(root, "bench/node_modules"), { recursive: true, force: true });
symlinkSync(join(root, "js-tests/node_modules"), join(root, "bench/node_modules"), "junction");

run(process.execPath, ["--expose-gc", "bench/run.mjs", ...process.argv.slice(2)]);
