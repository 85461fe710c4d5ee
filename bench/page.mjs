import { gzipSync } from "node:zlib";
import { launchChromium } from "../js-tests/support/browser.mjs";
import { reply, serve } from "../js-tests/support/server.mjs";

/** A slow phone's link, as Lighthouse has it: 1.6 Mbit/s, and 150 ms for each request. */
const SLOW_LINK = { offline: false, latency: 150, downloadThroughput: 200_000, uploadThroughput: 93_750 };

/**
 * @typedef {object} Pages Each use opens a new Chromium page, with an empty cache.
 * @property {(script: Function, argument?: unknown) => Promise<any>} evaluate Runs a function in an empty page.
 * @property {() => Promise<any>} loadSlowly Loads /stdin.js as a page's script, and gives what it sets as `result`.
 */

/**
 * Serves scripts by name, gzipped. A lone source is /module.js.
 * @template Result
 * @param {string | Map<string, string>} sources
 * @param {(evaluate: Pages["evaluate"], loadSlowly: Pages["loadSlowly"]) => Promise<Result>} visit
 * @returns {Promise<Result>}
 */
export async function withPages(sources, visit) {
  const html = (/** @type {string} */ body) => reply(200, body, { "content-type": "text/html" });
  const routes = new Map([["/app", html('<script type="module" src="/stdin.js"></script>')]]);
  for (const [name, source] of typeof sources === "string" ? [["module.js", sources]] : sources) {
    routes.set(
      `/${name}`,
      reply(200, gzipSync(source), { "content-type": "text/javascript", "content-encoding": "gzip" }),
    );
  }
  const server = await serve(undefined, (call, response) => (routes.get(call.url) ?? html(""))(call, response));
  const browser = await launchChromium();
  /** @type {(work: (page: import("playwright-core").Page) => Promise<any>) => Promise<any>} */
  async function inNewPage(work) {
    const page = await browser.newPage();
    await page.goto(server.url);
    await page.waitForTimeout(300);
    return work(page).finally(() => page.close());
  }
  const loadSlowly = () =>
    inNewPage(async (page) => {
      const devtools = await page.context().newCDPSession(page);
      await devtools.send("Network.enable");
      await devtools.send("Network.emulateNetworkConditions", SLOW_LINK);
      await page.goto(`${server.url}/app`);
      return page.evaluate("window.result");
    });
  try {
    return await visit((script, argument) => inNewPage((page) => page.evaluate(script, argument)), loadSlowly);
  } finally {
    await browser.close();
    server.close();
  }
}
