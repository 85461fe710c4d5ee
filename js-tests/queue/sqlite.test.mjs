import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { sqliteStore } from "resilient-fetch/queue";
import { RUNTIMES, temporaryFile } from "../server/setup.mjs";
import { bundle, testRoot } from "../support/bundle.mjs";
import { output, runModule } from "../support/child.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { hang, ok, serve } from "../support/server.mjs";
import { bodies, ended, openQueue, post } from "./setup.mjs";
import { peerCases, storeCases } from "./store-conformance.mjs";

const MAIN = "queue/sqlite-main.mjs";

function startWorker(t, path, [command, ...args] = RUNTIMES.Node) {
  const child = spawn(command, [...args, MAIN, path, "work"], { cwd: testRoot, stdio: "inherit" });
  t.after(() => child.kill("SIGKILL"));
  return child;
}

for (const [name, [command, ...args]] of Object.entries(RUNTIMES)) {
  test(`it conforms in ${name}`, async () => {
    const results = JSON.parse(await output(command, [...args, MAIN, temporaryFile()]));
    assert.deepEqual(
      results,
      Object.keys({ ...storeCases, ...peerCases }).map((title) => ({ name: title })),
    );
  });

  test(`a suspended ${name} keeps its job, and a dead one's is taken over`, async (t) => {
    const [path, server] = [temporaryFile(), await serve(t, hang, ok)];
    const { queue, errors } = openQueue(t, { store: sqliteStore(path) });
    await queue.add(server.url, post("a", { effect: "idempotent" }));
    const worker = startWorker(t, path, [command, ...args]);
    await until(() => server.calls.length === 1);
    // Its own writes are over, so it is not stopped with the database locked.
    await sleep(300);
    worker.kill("SIGSTOP");
    queue.start();
    await sleep(1500);
    assert.equal(server.calls.length, 1);
    worker.kill("SIGKILL");
    assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 2 });
    assert.deepEqual(errors, []);
  });
}

test("three processes send each job once, a group in order, and then exit", async (t) => {
  const [path, server] = [temporaryFile(), await serve(t, ok)];
  const { queue } = openQueue(t, { store: sqliteStore(path) });
  const ids = Array.from({ length: 300 }, (_, index) => `${index}`);
  const isGrouped = (id) => id % 10 === 0;
  for (const id of ids) await queue.add(server.url, post(id, { group: isGrouped(id) ? "g" : undefined }));
  const exits = await Promise.all([1, 2, 3].map(() => once(startWorker(t, path), "exit")));
  assert.deepEqual(
    exits.map(([code]) => code),
    [0, 0, 0],
  );
  assert.deepEqual(bodies(server).toSorted(), ids.toSorted());
  assert.deepEqual(bodies(server).filter(isGrouped), ids.filter(isGrouped));
});

test("bodies and kept responses stay on the disk", async () => {
  const grown = await runModule(`
    import { ResilientFetch } from "resilient-fetch";
    import { RecoveryQueue, sqliteStore } from "resilient-fetch/queue";
    const client = new ResilientFetch({ fetch: async () => new Response(new Uint8Array(1e6)) });
    const store = sqliteStore(${JSON.stringify(temporaryFile())});
    const queue = new RecoveryQueue({ client, store, owner: null, keepResponses: true });
    async function held() {
      for (let pass = 0; pass < 3; pass++) await new Promise((resolve) => setTimeout(resolve, 50, gc()));
      return process.memoryUsage().arrayBuffers + process.memoryUsage().heapUsed;
    }
    const before = await held();
    for (let job = 0; job < 100; job++) await queue.add("http://127.0.0.1/", { method: "POST", body: new Uint8Array(1e6) });
    const stored = await held();
    await queue.drain();
    console.log(Math.max(stored, await held()) - before, (await queue.list()).length);`);
  assert.ok(parseInt(grown) < 20e6 && grown.endsWith(" 100"), grown);
});

test("a wrong path is named, and /queue still bundles for browsers", async (t) => {
  for (const path of [undefined, "", ":memory:", {}]) assert.throws(() => sqliteStore(path), /path of a file/);
  const junk = temporaryFile();
  writeFileSync(junk, "This is no database, though it is long enough for one's header.".repeat(9));
  for (const [path, message] of [
    [junk, /not a database/],
    [`${temporaryFile()}/none/q.db`, /unable to open/],
  ]) {
    const { queue } = openQueue(t, { store: sqliteStore(path) });
    await assert.rejects(queue.send("http://127.0.0.1/", post("a")), { code: "storage", message });
  }
  assert.doesNotMatch(
    await bundle('export { RecoveryQueue } from "resilient-fetch/queue"', { platform: "browser" }),
    /node:sqlite/,
  );
});
