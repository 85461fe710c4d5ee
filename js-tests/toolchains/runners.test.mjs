import assert from "node:assert/strict";
import { test } from "node:test";
import { closedPort } from "../support/server.mjs";
import { bin, env, fixture, run } from "./support.mjs";

test("Jest, in its node and jsdom environments", async () => {
  assert.match(await run(bin("jest"), ["--runInBand", "--no-watchman"], fixture("jest")), /Tests: +4 passed, 4 total/);
});

test("Vitest, with fake timers and under MSW", async () => {
  env.UNUSED_URL = await closedPort();
  assert.match(await run(bin("vitest"), ["run"], fixture("vitest")), /Tests +6 passed \(6\)/);
});
