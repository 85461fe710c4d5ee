import { launchChromium } from "../js-tests/support/browser.mjs";
import { reply, serve } from "../js-tests/support/server.mjs";

/**
 * Serves `source` as /module.js, and gives `visit` a way to run a function in a new Chromium page each time.
 * @template Result
 * @param {string} source
 * @param {(evaluate: (script: Function) => Promise<any>) => Promise<Result>} visit
 * @returns {Promise<Result>}
 */
export async function withPages(source, visit) {
  const [html, script] = [
    reply(200, "", { "content-type": "text/html" }),
    reply(200, source, { "content-type": "text/javascript" }),
  ];
  const server = await serve(undefined, (call, response) =>
    (call.url === "/module.js" ? script : html)(call, response),
  );
  const browser = await launchChromium();
  try {
    return await visit(async (run) => {
      const page = await browser.newPage();
      await page.goto(server.url);
      await page.waitForTimeout(300);
      return page.evaluate(run).finally(() => page.close());
    });
  } finally {
    await browser.close();
    server.close();
  }
}
