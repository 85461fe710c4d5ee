// examples/python, under `check` and behind the tutorial's page.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { after, test } from "node:test";
import { installPython } from "../../scripts/setup.mjs";
import { recipe, root } from "../docs/blocks.mjs";
import { openPage } from "../frontend/page.mjs";
import { temporaryFile } from "../server/setup.mjs";
import { launchChromium } from "../support/browser.mjs";
import { until } from "../support/expect.mjs";
import { closedPort, reply } from "../support/server.mjs";
import { check } from "./command.mjs";

const [python, browser] = [installPython("examples/python"), await launchChromium({ after })];

async function start(t) {
  const [url, file] = [await closedPort(), temporaryFile()];
  const args = [
    "-B",
    "-m",
    "flask",
    "--app",
    join(root, "examples/python/server.py"),
    "run",
    "--port",
    new URL(url).port,
  ];
  const child = spawn(python, args, { env: { ...process.env, DATABASE: file }, stdio: "ignore" });
  t.after(() => (child.kill(), once(child, "exit")));
  await until(() => fetch(url).then(Boolean, () => false));
  const rooms = () => new DatabaseSync(file, { timeout: 5000 }).prepare("SELECT room FROM bookings").all();
  return { url, rooms: () => rooms().map(({ room }) => room) };
}

test("it passes check", async (t) => {
  const { url } = await start(t);
  const { code, rules, untested } = await check(
    `${url}/api/bookings`,
    "--lookup",
    "bookings/by-ref/{jobId}",
    "--refused-body",
    "{}",
  );
  assert.deepEqual([code, rules.filter(({ result }) => result === "failed")], [0, []]);
  // Its transactions leave no doubt, and a copy waits for the first.
  assert.deepEqual(untested, ["doubt", "lookup-running", "lookup-doubt"]);
  assert.match(rules.find(({ rule }) => rule === "lookup-fingerprint").saw, /the request's/);
});

for (const lost of ["answer", "request"]) {
  test(`the tutorial's page books once against it, though the first ${lost} is lost`, async (t) => {
    const { url, rooms } = await start(t);
    const forward = ({ url: path, method, headers, body }) =>
      new Promise((resolve) => request(url + path, { method, headers }, resolve).end(body));
    let first;
    async function gateway(call, response) {
      first ??= call;
      const answer = call === first && lost === "request" ? undefined : await forward(call);
      if (call === first) reply(504)(answer?.resume(), response);
      else answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    }
    const [script, body] = ["4. Give the booking one id", "A booking form"].map((it) => recipe("docs/tutorial.md", it));
    const { page } = await openPage(t, browser, script, { body, api: gateway });
    await page.getByRole("button", { name: "Book" }).click();
    await page.getByText(/^Your booking went through/).waitFor();
    (await forward(first)).resume();
    assert.deepEqual(rooms(), ["12"]);
  });
}
