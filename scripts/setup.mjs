// Installs what a command needs, unless it is already there.

import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ask, root, run } from "./shell.mjs";

/** @type {(file: string) => string} */
const hashOf = (file) => createHash("sha256").update(readFileSync(file)).digest("hex");

/** @param {string} folder A folder with a package-lock.json, relative to the root. */
export function installPackages(folder) {
  const cwd = join(root, folder);
  const stamp = join(cwd, "node_modules/.lock-hash");
  const hash = hashOf(join(cwd, "package-lock.json"));
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === hash) return;
  // At the root, scripts would run `prepare`, and so this again.
  run(
    "npm",
    ["ci", "--include=dev", "--dry-run=false", "--no-audit", "--no-fund", `--ignore-scripts=${folder === "."}`],
    { cwd, quiet: true },
  );
  writeFileSync(stamp, hash);
}

/** @param {Record<string, string[]>} programs Debian packages, each with the commands that would serve. */
export function installPrograms(programs) {
  const isPresent = (/** @type {string} */ command) => ask("sh", ["-c", 'command -v "$0"', command]);
  const missing = Object.keys(programs).filter((name) => !programs[name].some(isPresent));
  if (missing.length === 0) return;
  if (process.getuid?.() !== 0 || !isPresent("apt-get")) {
    console.error(`These must be on PATH. On Debian: sudo apt-get install ${missing.join(" ")}`);
    process.exit(1);
  }
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  run("apt-get", ["update", "-qq"], { env, quiet: true });
  run("apt-get", ["install", "-y", "-qq", "--no-install-recommends", ...missing], { env, quiet: true });
}

/**
 * Installs a folder's requirements.txt in a virtual environment of its own, and gives that environment's Python.
 * @param {string} folder Relative to the root.
 */
export function installPython(folder) {
  const requirements = join(root, folder, "requirements.txt");
  const prefix = join(root, "build/python", hashOf(requirements).slice(0, 16));
  const [python, stamp] = [join(prefix, "bin/python"), join(prefix, ".complete")];
  if (existsSync(stamp)) return python;
  // Debian's own Python makes no environment without this package.
  if (!ask("python3", ["-c", "import ensurepip; print(1)"])) installPrograms({ "python3-venv": [] });
  run("python3", ["-m", "venv", prefix], { quiet: true });
  run(python, ["-m", "pip", "install", "--quiet", "--requirement", requirements], { quiet: true });
  writeFileSync(stamp, "");
  return python;
}

export const CHROMIUM = { chromium: ["chromium", "chromium-browser", "google-chrome"] };

/** Debian keeps the server's programs off PATH, in a folder for each version. */
const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
export const POSTGRES = {
  postgresql: ["initdb", ...versions.map((name) => join(DEBIAN_POSTGRES, name, "bin/initdb"))],
};

export const REDIS = { "redis-server": ["redis-server"] };

export const tarball = join(root, "build/resilient-fetch.tgz");

/**
 * Packs the built package and unpacks it into each folder's node_modules, so that only what ships is tested.
 * @param {string[]} folders
 */
export function installPacked(...folders) {
  const stage = join(root, "build/pack");
  rmSync(stage, { recursive: true, force: true });
  mkdirSync(stage, { recursive: true });
  run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", stage], { stdio: ["ignore", "ignore", 2] });
  const { name, version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  renameSync(join(stage, `${name}-${version}.tgz`), tarball);
  run("tar", ["-xzf", tarball, "-C", stage]);
  for (const folder of folders) {
    const destination = join(root, folder, "node_modules", name);
    rmSync(destination, { recursive: true, force: true });
    cpSync(join(stage, "package"), destination, { recursive: true });
  }
}
