import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { testRoot } from "../support/bundle.mjs";

const folder = join(testRoot, "node_modules/resilient-fetch");
const { bin } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

/** Runs the packed package's command. */
export const command = (...args) =>
  new Promise((resolve) => {
    execFile(process.execPath, [join(folder, bin["resilient-fetch"]), ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });

/** The exit code, and the names of the required rules by their result. */
export async function check(url, ...args) {
  const { code, stdout } = await command("check", url, "--json", "--body", '{"room":"12"}', ...args);
  const { rules, error } = JSON.parse(stdout);
  const named = (result) => rules.filter((it) => it.required && it.result === result).map(({ rule }) => rule);
  return { code, error, rules, failed: named("failed"), untested: named("untested") };
}
