import assert from "node:assert/strict";
import { test } from "node:test";
import { root } from "../../scripts/shell.mjs";
import { run, start } from "./support.mjs";

test("with no terminal, npm start runs the exercise and ends", async () => {
  assert.match(await run("npm", ["start"], root), /We couldn't confirm your booking[^]*in a terminal/);
});

test("the playground's own command serves it", async (t) => {
  const url = await start(t, process.execPath, ["examples/playground/main.mjs"], root);
  assert.match(await (await fetch(url)).text(), /<resilient-status>/);
});
