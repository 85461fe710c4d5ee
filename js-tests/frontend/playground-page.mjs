import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { sqliteLedger } from "resilient-fetch/server";
import { startPlayground } from "../../examples/playground/server.mjs";
import { TIMING } from "../../examples/playground/timing.mjs";
import { temporaryFile } from "../server/setup.mjs";
import { watchedPage } from "./page.mjs";

const MINUTE = 60_000;
const FILES = temporaryFile();

/** No limit is met by a slow machine. A test moves the page's clock, and ends a fault by changing its `timing`. */
const PATIENT = {
  ...TIMING,
  deadlineMs: 10 * MINUTE,
  attemptTimeoutMs: MINUTE,
  rateLimitMs: MINUTE,
  outageMs: 10 * MINUTE,
  longJobMs: 3 * MINUTE,
  stallMs: 10 * MINUTE,
  waitMs: 20,
  workMs: 20,
  wordMs: 5,
};

/** Waits until `read` gives `expected`, and fails with the difference if it never does. */
export async function eventually(read, expected) {
  const giveUpAt = Date.now() + MINUTE / 2;
  while (!isDeepStrictEqual(await read(), expected) && Date.now() < giveUpAt) await sleep(25);
  assert.deepEqual(await read(), expected);
}

/** Opens a playground of its own, at a scene. */
export async function openPlayground(t, browser, { app, scene, timing: changes, ...options } = {}) {
  const timing = { ...PATIENT, ...changes };
  // Once the page's clock is moved, its jobs seem older than a memory ledger, which then gives no verdict.
  const { url, tallies, close } = await startPlayground({
    timing,
    ledger: sqliteLedger(`${FILES}-${crypto.randomUUID()}`),
  });
  const page = await watchedPage(t, browser, { reducedMotion: "reduce", ...options });
  t.after(close);
  await page.clock.install();
  await page.goto(url);

  const draftId = () => page.evaluate(() => location.hash.slice(1));
  const choose = (name) => page.getByRole("radio", { name }).check();
  const texts = (selector) => page.locator(selector).allTextContents();
  await page.locator("#send").waitFor();
  for (const name of [app, scene].filter(Boolean)) await choose(name);

  return {
    page,
    timing,
    tallies,
    close,
    draftId,
    choose,
    texts,
    send: () => page.locator("#send").click(),
    press: (name) => page.getByRole("button", { name }).click(),
    reads: (selector, expected) => eventually(() => texts(selector), expected),
    applied: async () => tallies.of(await draftId()).resilient.applied,

    /** Waits until the server has these counts for the draft on show, and the page shows the same. */
    async counts(side, expected) {
      const tally = tallies.of(await draftId())[side];
      for (const [name, count] of Object.entries(expected)) {
        await eventually(() => (name === "applied" ? tally.applied.length : tally[name]), count);
        await eventually(() => texts(`#${side} [data-count=${name}]`), [`${count}`]);
      }
    },
  };
}
