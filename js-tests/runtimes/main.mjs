import { runScenarios } from "./scenarios.mjs";

console.log(JSON.stringify(await runScenarios(...process.argv.slice(2))));
