import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

/**
 * Runs a command from the project's root, and exits with its status if it fails.
 * Its output goes to stderr where `quiet`, since `npm pack --json` owns stdout while the build runs.
 * @param {string} command
 * @param {string[]} args
 * @param {import("node:child_process").SpawnSyncOptions & { quiet?: boolean }} [options]
 */
export function run(command, args, { quiet, ...options } = {}) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: ["inherit", quiet ? 2 : 1, 2], ...options });
  if (error) console.error(`Could not run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

/**
 * A command's output, or `undefined` if it fails or is missing.
 * @param {string} command
 * @param {string[]} args
 * @returns {string | undefined}
 */
export function ask(command, args) {
  const { status, stdout } = spawnSync(command, args, { cwd: root, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}
