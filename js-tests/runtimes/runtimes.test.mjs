import assert from "node:assert/strict";
import { test } from "node:test";
import { launchChromium, visitInFirefox } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { output } from "../support/child.mjs";
import { reply, serve } from "../support/server.mjs";
import { startWorkerd, worker } from "../support/workerd.mjs";
import { check } from "./check.mjs";

for (const [name, command, ...args] of [
  ["Node", process.execPath],
  [
    "Deno",
    "node_modules/.bin/deno",
    "run",
    "--allow-net=127.0.0.1",
    "--allow-read",
    "--node-modules-dir=manual",
    "--no-lock",
  ],
  ["Bun", "node_modules/.bin/bun", "--no-install"],
]) {
  test(`the core scenarios pass in ${name}`, (t) =>
    check(t, async (...urls) => JSON.parse(await output(command, [...args, "runtimes/main.mjs", ...urls]))));
}

const importScenarios = 'import { runScenarios } from "./runtimes/scenarios.mjs";';

test("the core scenarios pass in workerd, at a date that forbids compiling bytes", (t) =>
  check(t, async (...urls) => {
    const source = `${importScenarios} export default { fetch: async () => Response.json(await runScenarios(...${JSON.stringify(urls)})) };`;
    const { url } = await startWorkerd(t, [await worker(source, { compatibilityDate: "2025-05-01" })]);
    return (await fetch(url)).json();
  }));

const html = (headers) =>
  reply(200, '<!doctype html><script type="module" src="/page.js"></script>', {
    "content-type": "text/html",
    ...headers,
  });
const script = (source) => reply(200, source, { "content-type": "text/javascript" });

/** The page posts its results back, so a browser needs no remote control. */
async function checkBrowser(t, visit, headers, alias) {
  const source = await bundle(
    `${importScenarios}
    const results = await runScenarios(location.origin, location.hash.slice(1));
    await fetch("/report", { method: "POST", body: JSON.stringify(results) });`,
    { alias },
  );
  const report = Promise.withResolvers();
  const pages = {
    "": html(headers),
    "page.js": script(source),
    report: (call, response) => (report.resolve(JSON.parse(call.body)), response.end()),
  };
  await check(
    t,
    (url, closedUrl) => visit(`${url}/#${closedUrl}`).then(() => report.promise),
    (name) => pages[name] ?? reply(404),
  );
}

const visitInChromium = (t) => async (url) => (await (await launchChromium(t)).newPage()).goto(url);

test("the core scenarios pass in Chromium", (t) => checkBrowser(t, visitInChromium(t)));

test("the core scenarios pass in Firefox", (t) => checkBrowser(t, (url) => visitInFirefox(t, url)));

/** Opens a page whose script has put the package on `window.api`. */
async function openPage(t, headers, more = "") {
  const source = await bundle(`${more} import * as api from "resilient-fetch"; window.api = api;`);
  const site = await serve(t, (call, response) =>
    (call.url === "/page.js" ? script(source) : html(headers))(call, response),
  );
  const page = await (await launchChromium(t)).newPage();
  await page.goto(site.url);
  return page;
}

test("cross-origin, the default request passes a strict preflight, and a hidden Retry-After still gets a real wait", async (t) => {
  const cors = { "access-control-allow-origin": "*", "access-control-allow-headers": "content-type" };
  const answers = [reply(429, "", { ...cors, "retry-after": "30" }), reply(200, "", cors)];
  const api = await serve(t, (call, response) =>
    (call.method === "OPTIONS" ? reply(204, "", cors) : answers.shift())(call, response),
  );
  const page = await openPage(t);
  const init = { method: "POST", headers: { "content-type": "application/json" }, body: "{}" };
  assert.equal(
    await page.evaluate(async (args) => (await new window.api.ResilientFetch().send(...args)).state, [api.url, init]),
    "succeeded",
  );
  const [first, second] = api.calls.filter((call) => call.method === "POST");
  assert.ok(second.at - first.at >= 500);
});

test("under script-src 'self', the eager constructor's error names the cure", async (t) => {
  const page = await openPage(t, { "content-security-policy": "script-src 'self'" }, 'import "resilient-fetch/eager";');
  await assert.rejects(
    page.evaluate(() => new window.api.ResilientFetch()),
    /wasm-unsafe-eval/,
  );
});

test("under script-src 'self', the no-wasm entry passes the core scenarios in Chromium", (t) =>
  checkBrowser(
    t,
    visitInChromium(t),
    { "content-security-policy": "script-src 'self'" },
    { "resilient-fetch": "resilient-fetch/no-wasm" },
  ));
