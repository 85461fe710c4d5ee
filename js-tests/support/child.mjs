import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { testRoot } from "./bundle.mjs";

/** Runs a program beside the packed package, and gives what it printed. One that will not exit is an error. */
export async function output(command, args) {
  return (await promisify(execFile)(command, args, { cwd: testRoot, timeout: 120_000 })).stdout.trim();
}

export const runModule = (source) => output(process.execPath, ["--expose-gc", "--input-type=module", "-e", source]);
