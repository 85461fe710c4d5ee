// One app, with a page, a Web Worker and the element, built by each tool with no configuration file. With a queue its core
// is in the bundle, and without one it loads later.

import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { closedPort } from "../support/server.mjs";
import { bin, checkPage, esbuild, fixture, here, run, serveFolder, start } from "./support.mjs";

const OUTPUTS = ["page", "queue", "worker"];
const edit = (path, change) => writeFileSync(path, change(readFileSync(path, "utf8")));

function addPage(folder, script) {
  cpSync(join(folder, "index.html"), join(folder, "dist/index.html"));
  edit(join(folder, "dist/index.html"), (html) => html.replace("/src/index.js", script));
  return join(folder, "dist");
}

test("Vite's dev server", async (t) => {
  const args = ["--host", "127.0.0.1", "--port", new URL(await closedPort()).port, "--force"];
  await checkPage(t, await start(t, bin("vite"), args, fixture("web", "vite-dev")), OUTPUTS);
});

/** Each builds the app in a folder, and gives the folder to serve. */
const BUILDS = {
  async Vite(folder) {
    assert.doesNotMatch(await run(bin("vite"), ["build"], folder), /warn|externalized|\(!\)|ineffective/i);
    return join(folder, "dist");
  },
  async "webpack 5"(folder) {
    assert.doesNotMatch(await run(bin("webpack"), ["--mode", "production"], folder), /critical dependency/i);
    return addPage(folder, "/main.js");
  },
  async esbuild(folder, ...flags) {
    await esbuild(folder, "src/index.js", "src/worker.js", ...flags);
    return addPage(folder, "/index.js");
  },
  "esbuild with splitting": (folder) => BUILDS.esbuild(folder, "--splitting"),
  "a plain module script": (folder) => vendor(folder, "browser"),
  "a plain module script, from dist/esm": (folder) => vendor(folder, "esm"),
};

function vendor(folder, flavour) {
  cpSync(join(here, "node_modules/resilient-fetch/dist", flavour), join(folder, "vendor"), { recursive: true });
  for (const name of readdirSync(join(folder, "src"))) {
    edit(join(folder, "src", name), (source) =>
      source.replace(/"resilient-fetch\/?(\w*)"/g, (_, entry) => `"/vendor/${entry || "index"}.js"`),
    );
  }
  return folder;
}

for (const [name, build] of Object.entries(BUILDS)) {
  test(`${name}, with the queue`, async (t) => {
    await checkPage(t, await serveFolder(t, await build(fixture("web"))), OUTPUTS);
  });

  test(`${name}, without it`, async (t) => {
    const folder = fixture("web");
    writeFileSync(join(folder, "src/index.js"), 'import "./lazy.js";');
    // Where the core is a file that loads later, its first download fails.
    let failures = /splitting|Vite|webpack|script$/.test(name) ? 1 : 0;
    const isRefused = (call, size) =>
      size > 150_000 && call.headers["sec-fetch-dest"] === "script" && !/worker/.test(call.url) && failures-- > 0;
    await checkPage(t, await serveFolder(t, await build(folder), isRefused), ["page", "worker"]);
    assert.ok(failures <= 0);
  });
}
