import { bundle } from "../js-tests/support/bundle.mjs";
import { forEachClient, load, NAMES } from "./clients/index.mjs";
import { withPages } from "./page.mjs";
import { median, table, withSpread } from "./report.mjs";
import { timeRounds } from "./stub-loop.mjs";

export default async function calls() {
  const imports = NAMES.map((name, index) => `import client${index} from "../bench/clients/${name}.mjs";`).join("");
  const source = await bundle(`${imports} import { timeRounds } from "../bench/stub-loop.mjs";
    export default () => timeRounds([${NAMES.map((_, index) => `client${index}`)}], 500);`);
  const runtimes = [
    await timeRounds(await forEachClient(load), 2000),
    await withPages(source, (evaluate) => evaluate(async () => (await import("/module.js")).default())),
  ];
  const rows = [...NAMES, "the stub alone"].map((name, index) => [
    name,
    ...runtimes.flatMap((rounds) => [
      median(rounds.map((times) => times[index])).toFixed(1),
      withSpread(rounds.map((times) => times[index] / times[NAMES.indexOf("ky")])),
    ]),
  ]);
  return table(["Client", "Node, µs", "× ky", "Chromium, µs", "× ky"], rows);
}
