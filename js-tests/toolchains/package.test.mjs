// The package as npm sees it, and as a user installs it.

import assert from "node:assert/strict";
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { tarball } from "../../scripts/setup.mjs";
import { ask, root } from "../../scripts/shell.mjs";
import { bin, here, outside, PROBED, QUEUED, run, startApi } from "./support.mjs";

/** The oldest Node that `engines` allows: one on PATH, else conda-forge's. */
async function findNode20() {
  const prefix = join(here, "build/node-20");
  const folders = [...process.env.PATH.split(delimiter), join(prefix, "bin")];
  const found = folders.map((folder) => join(folder, "node")).find((node) => ask(node, ["-v"])?.startsWith("v20."));
  if (found) return found;
  assert.ok(ask("micromamba", ["--version"]), "Put Node 20 anywhere on PATH, or install micromamba.");
  await run("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "nodejs=20"]);
  return join(prefix, "bin/node");
}

async function checkInstall(t, source) {
  const app = outside(t);
  cpSync(join(here, "fixtures/installed"), app, { recursive: true });
  await run("npm", ["install", "--no-audit", "--no-fund", source], app);
  assert.ok(!existsSync(join(app, "node_modules/react")), "React is optional");
  for (const node of [process.execPath, await findNode20()]) {
    for (const main of ["main.mjs", "main.cjs"]) {
      const api = await startApi(t);
      assert.equal(await run(node, [main, `${api.url}/probe`], app), `${PROBED}\n${QUEUED}\n`, `${node} ${main}`);
    }
  }
}

test("publint --strict is clean", async () => {
  assert.match(await run(bin("publint"), ["run", tarball, "--strict"], here), /All good/);
});

test("attw finds no problem, in any module resolution", async () => {
  assert.match(await run(bin("attw"), [tarball, "--no-definitely-typed"], here), /No problems found/);
});

test("npm publish --dry-run corrects nothing, and lists only what should ship", async () => {
  const printed = await run("npm", ["publish", "--dry-run", "--offline"], root);
  const warnings = printed.split("\n").filter((line) => /^npm (warn publish|error)/.test(line));
  assert.deepEqual(warnings, []);
  const files = Array.from(printed.matchAll(/^npm notice [\d.]+ ?[kM]?B +(\S+)$/gm), ([, name]) => name);
  for (const name of ["dist/workerd/client.wasm", "CHANGELOG.md"]) assert.ok(files.includes(name), printed);
  const strays = files.filter(
    (name) => !/^(dist\/|docs\/.*\.(md|png|svg)$|LICENSE-|(README|CHANGELOG)\.md$|package\.json$)/.test(name),
  );
  assert.deepEqual(strays, []);
});

test("the tarball installs outside the checkout, and runs as ESM and CommonJS, on Node 20 too", (t) =>
  checkInstall(t, tarball));

test("it installs beside optional peers that are too old for the entries that use them", async (t) => {
  const app = outside(t);
  const dependencies = { ai: "6", react: "17", "@opentelemetry/api": "1.3" };
  writeFileSync(join(app, "package.json"), JSON.stringify({ dependencies }));
  await run("npm", ["install", "--no-audit", "--no-fund", "--ignore-scripts", tarball], app);
  const script = 'import { ResilientFetch } from "resilient-fetch"; console.log(new ResilientFetch().stats().calls);';
  assert.equal(await run(process.execPath, ["--input-type=module", "-e", script], app), "0\n");
});

test("a git URL installs and runs too, and builds from source", async (t) => {
  // A repository of the files as they are now, so that neither uncommitted work nor a shallow clone matters.
  const repository = outside(t);
  const names = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], root);
  for (const name of names.split("\0")) {
    if (name && existsSync(join(root, name))) cpSync(join(root, name), join(repository, name));
  }
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Snapshot"]]) {
    await run("git", args, repository);
  }
  await checkInstall(t, `git+${pathToFileURL(repository)}`);
});
