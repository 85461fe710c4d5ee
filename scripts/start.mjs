// Runs the exercise on the packed package. In a terminal it then serves the playground.

import { installPacked } from "./setup.mjs";
import { run } from "./shell.mjs";

await import("./build.mjs");
installPacked("examples");
run(process.execPath, ["examples/exercise.mjs"]);

if (process.stdin.isTTY && process.stdout.isTTY) await import("../examples/playground/main.mjs");
else console.log("\nRun `npm start` in a terminal for the playground, or `node examples/playground/main.mjs`.");
