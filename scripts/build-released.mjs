// Builds the released version from git history, for the tests that run it beside this one. It is built once.

import { cpSync, existsSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ask, root, run } from "./shell.mjs";

const COMMIT = "75913f047a4e7dc2dc36dd166df5db8b29b1c052";

/** The folder whose node_modules holds the released package. */
export const releasedRoot = join(root, "build", `released-${COMMIT.slice(0, 7)}`);

export function buildReleased() {
  if (existsSync(releasedRoot)) return;
  // A shallow clone lacks it.
  if (!ask("git", ["cat-file", "-t", COMMIT])) run("git", ["fetch", "--quiet", "origin", COMMIT]);

  // Outside the checkout, where neither today's Cargo workspace nor its configuration applies.
  const source = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  process.on("exit", () => rmSync(source, { recursive: true, force: true }));
  run("git", ["archive", "--output", join(source, "source.tar"), COMMIT]);
  run("tar", ["-xf", "source.tar"], { cwd: source });
  run(process.execPath, ["scripts/build.mjs"], { cwd: source });

  const unfinished = `${releasedRoot}.part`;
  for (const name of ["package.json", "dist"]) {
    cpSync(join(source, name), join(unfinished, "node_modules/resilient-fetch", name), { recursive: true });
  }
  // Without a manifest of its own, "resilient-fetch" would mean the checkout, which has that name.
  writeFileSync(join(unfinished, "package.json"), '{ "private": true }\n');
  renameSync(unfinished, releasedRoot);
}
