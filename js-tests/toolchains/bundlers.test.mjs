// One app, with a page, a queue, a Web Worker and the element, built by each tool with no configuration file.

import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { closedPort } from "../support/server.mjs";
import { bin, checkPage, fixture, here, run, serveFolder, start } from "./support.mjs";

const OUTPUTS = ["page", "queue", "worker"];
const edit = (path, change) => writeFileSync(path, change(readFileSync(path, "utf8")));

function addPage(folder, script) {
  cpSync(join(folder, "index.html"), join(folder, "dist/index.html"));
  edit(join(folder, "dist/index.html"), (html) => html.replace("/src/index.js", script));
}

test("Vite's dev server", async (t) => {
  const args = ["--host", "127.0.0.1", "--port", new URL(await closedPort()).port, "--force"];
  await checkPage(t, await start(t, bin("vite"), args, fixture("web", "vite-dev")), OUTPUTS);
});

test("Vite's build", async (t) => {
  const folder = fixture("web", "vite-build");
  assert.doesNotMatch(await run(bin("vite"), ["build"], folder), /warn|externalized/i);
  await checkPage(t, await serveFolder(t, join(folder, "dist")), OUTPUTS);
});

test("webpack 5", async (t) => {
  const folder = fixture("web", "webpack");
  await run(bin("webpack"), ["--mode", "production"], folder);
  addPage(folder, "/main.js");
  await checkPage(t, await serveFolder(t, join(folder, "dist")), OUTPUTS);
});

test("esbuild", async (t) => {
  const folder = fixture("web", "esbuild");
  const args = ["src/index.js", "src/worker.js", "--bundle", "--minify", "--format=esm", "--outdir=dist"];
  await run(join(here, "../../node_modules/.bin/esbuild"), args, folder);
  addPage(folder, "/index.js");
  await checkPage(t, await serveFolder(t, join(folder, "dist")), OUTPUTS);
});

test("a plain module script, with no build", async (t) => {
  const folder = fixture("web", "plain");
  cpSync(join(here, "node_modules/resilient-fetch/dist/esm"), join(folder, "vendor"), { recursive: true });
  for (const name of readdirSync(join(folder, "src"))) {
    edit(join(folder, "src", name), (source) =>
      source.replace(/"resilient-fetch\/?(\w*)"/g, (_, entry) => `"/vendor/${entry || "index"}.js"`),
    );
  }
  await checkPage(t, await serveFolder(t, folder), OUTPUTS);
});
