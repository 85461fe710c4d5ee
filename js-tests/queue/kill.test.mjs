import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { chromiumOptions } from "../support/browser.mjs";
import { ok, reply } from "../support/server.mjs";
import { serveSite } from "./site.mjs";

const JOBS = 210;
const MOMENTS = ["acknowledged", "received", "applied", "answered"];
const KILLS = 8;
const KINDS = ["plain", "lookup", "idempotent"];

// Each life of the browser goes on adding where the last left off, while the queue sends.
const main = `
  const queue = openQueue({ backoff: { baseMs: 50, maxMs: 200 } });
  const kinds = { lookup: { lookup: "/api/find/{jobId}", settleMs: 300 }, idempotent: { effect: "idempotent" } };
  const tell = (what, body) => fetch("/api/" + what, { method: "POST", body });
  queue.start();
  for (const id of await (await fetch("/api/unacknowledged")).json()) {
    await queue.add("/api/book", post(id, kinds[id.split("-")[0]]));
    await tell("acknowledge", id);
  }
  while ((await queue.list()).some(({ state }) => state === "pending")) await new Promise((go) => setTimeout(go, 100));
  await tell("report", JSON.stringify(await queue.list()));
`;

function launch(profile, url) {
  const { executablePath, args } = chromiumOptions();
  const loopbackOnly = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
  const flags = [
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--disable-breakpad",
    "--remote-debugging-pipe",
    loopbackOnly,
  ];
  // In a process group of its own, so that one signal kills the browser and all its helpers.
  const browser = spawn(executablePath, [...args, ...flags, `--user-data-dir=${profile}`, url], {
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
  });
  const kill = () => void (browser.exitCode ?? browser.signalCode ?? process.kill(-browser.pid, "SIGKILL"));
  return { exited: once(browser, "exit"), kill };
}

test("Chromium killed before, during and after sends loses no job and applies none twice", async (t) => {
  let seed = Number(process.env.SEED ?? 1);
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const ids = Array.from({ length: JOBS }, (_, index) => `${KINDS[index % KINDS.length]}-${index}`);
  const [acknowledged, ledger, kills] = [new Set(), [], []];
  let browser, fuse, report;

  /** Whether the browser was killed at this moment. */
  function reach(moment) {
    if (fuse?.moment !== moment || fuse.count-- > 0) return false;
    kills.push(moment);
    fuse = undefined;
    browser.kill();
    return true;
  }

  const routes = {
    unacknowledged: (...exchange) =>
      reply(
        200,
        ids.filter((id) => !acknowledged.has(id)),
      )(...exchange),
    acknowledge: (call, response) => (acknowledged.add(`${call.body}`), reach("acknowledged") || ok(call, response)),
    find: (call, response) => reply(ledger.includes(call.url.split("/")[3]) ? 200 : 404)(call, response),
    book(call, response) {
      const id = call.headers["idempotency-key"];
      if (reach("received")) return;
      // Only the jobs that say so are de-duplicated, so any other repeat shows in the ledger.
      if (!id.startsWith("idempotent") || !ledger.includes(id)) ledger.push(id);
      if (reach("applied")) return;
      // The slow answers keep several sends in flight at each kill.
      setTimeout(() => (response.on("finish", () => reach("answered")), ok(call, response)), random(60));
    },
    report: (call) => ((report = JSON.parse(call.body)), browser.kill()),
  };
  const site = await serveSite(t, (call, response) => routes[call.url.split("/")[2]](call, response), { main });
  const profile = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  t.after(() => (browser.kill(), rmSync(profile, { recursive: true, force: true, maxRetries: 5 })));

  for (let life = 0; life <= KILLS; life++) {
    fuse = life < KILLS ? { moment: MOMENTS[life % MOMENTS.length], count: 2 + random(14) } : undefined;
    browser = launch(profile, site.url);
    await browser.exited;
  }

  assert.deepEqual([kills.length, acknowledged.size], [KILLS, JOBS]);
  assert.deepEqual(
    report.map(({ jobId }) => jobId),
    ids,
  );
  assert.equal(ledger.length, new Set(ledger).size);
  for (const { jobId, state } of report) {
    // Only a write with no way to find out may be left in doubt.
    if (state !== "unknown" || !jobId.startsWith("plain"))
      assert.deepEqual([jobId, state, ledger.includes(jobId)], [jobId, "succeeded", true]);
  }
  const unknown = report.filter(({ state }) => state === "unknown").length;
  const interrupted = report.filter(({ history }) => history[0].result === "doubtful").length;
  assert.ok(interrupted >= KILLS / 2, "the kills interrupted too few sends to show anything");
  t.diagnostic(`${JOBS} jobs, ${KILLS} kills, ${interrupted} sends interrupted, ${unknown} left unknown`);
});
