import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { root } from "../../scripts/shell.mjs";
import { reply, serve } from "../support/server.mjs";
import { env, run, start } from "./support.mjs";

test("with no terminal, npm start runs the exercise and ends", async () => {
  assert.match(await run("npm", ["start"], root), /We couldn't confirm your booking[^]*in a terminal/);
});

test("the playground's own command serves it", async (t) => {
  const url = await start(t, process.execPath, ["examples/playground/main.mjs"], root);
  assert.match(await (await fetch(url)).text(), /<resilient-status>/);
});

test("with its port taken, the playground takes another", async (t) => {
  const taken = new URL((await serve(t, reply(204))).url);
  const url = await start(t, process.execPath, ["examples/playground/main.mjs"], root, { PORT: taken.port });
  assert.notEqual(new URL(url).port, taken.port);
  assert.match(await (await fetch(url)).text(), /<resilient-status>/);
});

test("a PORT that is no port gets a plain message", () => {
  const options = { cwd: root, env: { ...env, PORT: "eighty" }, encoding: "utf8" };
  const { status, stderr } = spawnSync(process.execPath, ["examples/playground/main.mjs"], options);
  assert.equal(status, 1);
  assert.match(stderr, /^PORT must be a number[^\n]*\n$/);
});
