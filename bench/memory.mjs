import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { forEachClient } from "./clients/index.mjs";
import { table } from "./report.mjs";

export default async function memory() {
  const probe = join(import.meta.dirname, "memory-probe.mjs");
  const rows = await forEachClient(async (name) => [
    name,
    ...JSON.parse(execFileSync(process.execPath, ["--expose-gc", probe, name], { encoding: "utf8" })),
  ]);
  return table(
    ["Client", "100,000 calls, MB", "1,000,000 calls, MB", "10,000 waiting, MB", "Listeners left", "Live timers left"],
    rows,
  );
}
