import { runScenarios } from "./scenarios.mjs";

console.log(JSON.stringify(await runScenarios(JSON.parse(process.argv[2]))));
