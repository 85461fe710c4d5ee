// When the core loads, in real production builds.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { launchChromium } from "../support/browser.mjs";
import { gzippedSizes } from "../support/bundle.mjs";
import { ok, serve } from "../support/server.mjs";
import { bin, esbuild, fixture, PROBED, run, serveFolder, startApi } from "./support.mjs";

/** The web fixture, with other scripts in its `src`. */
function app(scripts) {
  const folder = fixture("web");
  for (const [name, source] of Object.entries(scripts)) writeFileSync(join(folder, "src", name), source);
  return folder;
}

async function open(t, folder, isRefused) {
  const page = await (await launchChromium(t)).newPage();
  await page.goto(await serveFolder(t, folder, isRefused));
  return page;
}

test("in Vite, the client adds at most 6 KB gzipped before the page's code runs, and 229 KB in all", async (t) => {
  const folder = app({ "index.js": 'import { client } from "./probe.js"; window.client = client;' });
  await run(bin("vite"), ["build"], folder);
  const [html, assets] = [readFileSync(join(folder, "dist/index.html"), "utf8"), join(folder, "dist/assets")];
  const files = new Map(readdirSync(assets).map((name) => [name, readFileSync(join(assets, name))]));
  const { before, inAll } = gzippedSizes({ files, first: [...files.keys()].filter((name) => html.includes(name)) });
  t.diagnostic(`${before} bytes before, ${inAll} in all`);
  assert.ok(before > 0 && before <= 6000, `${before} bytes before`);
  assert.ok(inAll <= 229_000, `${inAll} bytes in all`);
});

test("a page with the queue takes a job when it goes offline just after loading, and sends it later", async (t) => {
  const folder = app({
    "index.js": `import { client } from "./probe.js";
      import { indexedDbStore, RecoveryQueue } from "resilient-fetch/queue";
      window.makeQueue = () => new RecoveryQueue({ client, store: indexedDbStore("outbox"), owner: null });`,
  });
  await run(bin("vite"), ["build"], folder);
  const html = readFileSync(join(folder, "dist/index.html"), "utf8");
  const page = await open(t, join(folder, "dist"), ({ url }) => url !== "/" && !html.includes(url));
  await page.context().setOffline(true);
  const api = await serve(t, (call, response) => ok(call, response.setHeader("access-control-allow-origin", "*")));
  const stored = await page.evaluate((url) => {
    window.queue = window.makeQueue();
    window.queue.start();
    return window.queue.send(url, { method: "POST", body: "room=12", jobId: "a" });
  }, api.url);
  assert.deepEqual([stored.state, stored.phase], ["pending", "offline"]);

  const ended = page.evaluateHandle(() => ({
    state: new Promise((resolve) => window.queue.subscribe(({ state }) => state !== "pending" && resolve(state))),
  }));
  const watching = await ended;
  await page.context().setOffline(false);
  assert.equal(await watching.evaluate(({ state }) => state), "succeeded");
  assert.deepEqual(
    api.calls.filter(({ method }) => method === "POST").map(({ body }) => `${body}`),
    ["room=12"],
  );
});

/** Builds a service worker, and gives what it answers for a page's request. It passes that on to a server. */
async function askServiceWorker(t, imports, ...flags) {
  const api = await startApi(t);
  const folder = app({
    "service.js": `${imports}
      import { toResponse } from "resilient-fetch";
      import { client, describe } from "./probe.js";
      addEventListener("activate", (event) => event.waitUntil(clients.claim()));
      addEventListener("fetch", (event) => event.respondWith(client.send("${api.url}/", { parent: event.request }).then(
        (outcome) => new Response(toResponse(outcome).status + " " + describe(outcome)),
      )));`,
  });
  await esbuild(folder, "src/service.js", ...flags);
  writeFileSync(join(folder, "dist/index.html"), "<!doctype html>");
  const page = await open(t, join(folder, "dist"));
  return page.evaluate(async () => {
    const { serviceWorker } = navigator;
    const claimed = new Promise((resolve) => serviceWorker.addEventListener("controllerchange", resolve));
    await Promise.all([serviceWorker.register("/service.js", { type: "module" }), claimed]);
    return (await fetch("/probe")).text();
  });
}

test("a service worker in one file needs nothing", async (t) => {
  assert.equal(await askServiceWorker(t, ""), `200 ${PROBED}`);
});

test("a service worker in several files needs the eager entry, and says so at once", async (t) => {
  assert.equal(await askServiceWorker(t, 'import "resilient-fetch/eager";', "--splitting"), `200 ${PROBED}`);
  assert.match(await askServiceWorker(t, "", "--splitting"), /^502 failed 0 .*resilient-fetch\/eager/);
});
