import assert from "node:assert/strict";
import axe from "axe-core";
import { bundle } from "../support/bundle.mjs";
import { reply, serve } from "../support/server.mjs";

/** Opens a page that runs `source`, and whose server gives other paths to `api`. Any error in it fails test `t`. */
export async function openPage(t, browser, source, { body = "", api = reply(404), headers = {}, prepare } = {}) {
  const define = { "process.env.NODE_ENV": '"development"' };
  const stdin = { contents: source, loader: "tsx", resolveDir: import.meta.dirname };
  const script = await bundle("", { stdin, jsx: "automatic", define });
  const html = `<!doctype html><html lang="en"><title>Test</title><link rel="icon" href="data:,">
    <main><h1>Test</h1>${body}</main><script type="module" src="/app.js"></script>`;
  const files = {
    "/": reply(200, html, { "content-type": "text/html; charset=utf-8", ...headers }),
    "/app.js": reply(200, script, { "content-type": "text/javascript" }),
  };
  const server = await serve(t, (call, response) => (files[call.url] ?? api)(call, response));
  const page = await watchedPage(t, browser);
  await prepare?.(page);
  await page.goto(server.url);
  return { page, apiCalls: () => server.calls.filter(({ url }) => !files[url]) };
}

export async function watchedPage(t, browser, options) {
  const page = await browser.newPage(options);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (entry) => {
    if (entry.type() === "error" && !entry.text().startsWith("Failed to load resource")) errors.push(entry.text());
  });
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  return page;
}

/** Waits until the status element shows `text`. */
export const shows = (page, text) => page.locator("[part=message]", { hasText: text }).waitFor();

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run());
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
    [],
  );
}
