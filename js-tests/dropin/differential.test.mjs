// `fetch` and `client.fetch` are given the same errands. docs/api.md lists the differences that are allowed for here.

import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { ResilientFetch } from "resilient-fetch";
import { launchChromium } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { reply } from "../support/server.mjs";
import { runBoth } from "./errands.mjs";
import { startSites } from "./sites.mjs";

const { SEED, ERRANDS = 3000 } = process.env;
const SEEDS = SEED ? [Number(SEED)] : Array.from({ length: Number(ERRANDS) }, (_, seed) => seed);

/** A retry repeats what was sent, so the server may see the same requests more often, but no others. */
function mayRepeat({ method, script: { status, fault } }, isBrowser) {
  const isHarmless = !["POST", "PATCH", "REPORT"].includes(method);
  const isLost = ["reset", "dead end"].includes(fault);
  return status === 429 || (isHarmless && (isLost || status >= 500)) || (isBrowser && (isHarmless || isLost));
}

function compare(json, seen, isBrowser) {
  const results = JSON.parse(json);
  assert.equal(results.length, SEEDS.length);
  const differences = results.flatMap(({ seed, errand, bare, ours }) => {
    const isLoose = mayRepeat(errand, isBrowser);
    // A stream that has all been sent once has a length the next time.
    const framed = (request) =>
      errand.body === "stream" ? request.replace(/\n(content-length|transfer-encoding).*/, "") : request;
    // After a preflight, Chromium forgets that an earlier hop was another origin's.
    const sited = (request) =>
      isBrowser && errand.script.hops.length > 1 ? request.replace(/\nsec-fetch-site.*/, "") : request;
    const sent = (tag) => (isLoose ? [...new Set(seen(tag).map(sited).map(framed))] : seen(tag).map(sited));
    // Node calls a response `cors` after a redirect to another origin, if it followed that itself.
    if (!isBrowser && bare.redirected && !/GET|HEAD|OPTIONS/.test(errand.method)) ours.type = bare.type;
    // Chromium leaves a body unused if the abort came first. Node and the client do not.
    if (isBrowser && errand.abort === "at headers") ours.bodyUsed = bare.bodyUsed;
    const [expected, actual] = [
      { ...bare, sent: sent(`bare-${seed}`) },
      { ...ours, sent: sent(`ours-${seed}`) },
    ];
    const fields = Object.keys({ ...expected, ...actual }).filter(
      (name) => !isDeepStrictEqual(expected[name], actual[name]),
    );
    const pairs = fields.map((name) => [name, { bare: expected[name], ours: actual[name] }]);
    return fields.length ? [JSON.stringify({ seed, errand, ...Object.fromEntries(pairs) })] : [];
  });
  if (process.env.DUMP) process.getBuiltinModule("fs").writeFileSync(process.env.DUMP, differences.join("\n"));
  assert.equal(
    differences.length,
    0,
    `${differences.length} differ; SEED=n runs one.\n${differences.slice(0, 5).join("\n")}`,
  );
  assert.ok(SEEDS.length === 1 || results.filter(({ bare }) => bare.status).length > SEEDS.length / 2);
}

test("in Node, the caller and the server see what they would with fetch", async (t) => {
  const { sites, seen } = await startSites(t);
  compare(await runBoth(ResilientFetch, SEEDS, sites, true), seen, false);
});

test("in Chromium, the caller and the server see what they would with fetch", async (t) => {
  const script = await bundle(`import { ResilientFetch } from "resilient-fetch";
    import { runBoth } from "./dropin/errands.mjs";
    window.runBoth = (seeds, sites) => runBoth(ResilientFetch, seeds, sites, false);`);
  const { sites, seen } = await startSites(t, {
    "/": reply(200, '<link rel="icon" href="data:,"><script type="module" src="/app.js"></script>', {
      "content-type": "text/html",
    }),
    "/app.js": reply(200, script, { "content-type": "text/javascript" }),
  });
  const page = await (await launchChromium(t)).newPage();
  await page.goto(sites[0]);
  compare(await page.evaluate((given) => window.runBoth(...given), [SEEDS, sites]), seen, true);
});
