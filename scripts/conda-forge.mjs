// Programs from conda-forge, each installed once in the user's cache.

import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { ask, run } from "./shell.mjs";

export const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "resilient-fetch");

/** @type {(prefix: string) => boolean} */
export const isInstalled = (prefix) => existsSync(join(prefix, ".complete"));

/** @type {(prefix: string, packages: string[], advice: string) => void} */
export function useCondaForge(prefix, packages, advice) {
  if (!isInstalled(prefix)) {
    if (!ask("micromamba", ["--version"])) {
      console.error(`${advice}, or install micromamba and this script will fetch it.`);
      process.exit(1);
    }
    console.error(`Installing ${packages.join(" ")} into ${prefix}`);
    run("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...packages], { quiet: true });
    writeFileSync(join(prefix, ".complete"), "");
  }
  process.env.PATH = join(prefix, "bin") + delimiter + process.env.PATH;
}
