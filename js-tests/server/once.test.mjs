// When `once` may run work again.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once as next } from "node:events";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { testRoot } from "../support/bundle.mjs";
import { ok, quick, reply, reset, serve } from "../support/server.mjs";
import { fails, sleep, userOf } from "./conformance.mjs";
import { temporaryFile } from "./setup.mjs";

const post = (url, jobId, how = "send") => new ResilientFetch(quick)[how](url, { method: "POST", jobId });
const throwing = (response) => Promise.reject(new Error("refused", { cause: response }));

/** The states of the work, and of a later call that would succeed. */
async function statesOf(work) {
  const user = userOf(memoryLedger());
  return [(await user.once("a", work)).state, (await user.once("a", () => 7)).state];
}

test("a failure does not free the key after a call with that key has succeeded", async (t) => {
  const [books, cuts, refuses] = [await serve(t, ok), await serve(t, reset), await serve(t, reply(400))];
  for (const then of [
    (key) => new ResilientFetch(quick).fetch(cuts.url, { jobId: key }),
    (key) => post(refuses.url, key, "fetch").then(throwing),
    (key) => post(refuses.url, key),
  ]) {
    const work = async ({ key }) => (await post(books.url, key), then(key));
    assert.deepEqual(await statesOf(work), ["unknown", "unknown"]);
  }
});

test("an outcome or a response that is no success is judged as if it had been thrown", async (t) => {
  const [books, refuses, breaks] = [await serve(t, ok), await serve(t, reply(400)), await serve(t, reply(500))];
  for (const how of ["send", "fetch"]) {
    assert.deepEqual(await statesOf(({ key }) => post(refuses.url, key, how)), ["failed", "succeeded"]);
    assert.deepEqual(await statesOf(({ key }) => post(breaks.url, key, how)), ["unknown", "unknown"]);
    assert.deepEqual(await statesOf(() => post(refuses.url, "another job", how)), ["unknown", "unknown"]);
    assert.deepEqual(await statesOf(({ key }) => post(books.url, key, how)), ["succeeded", "succeeded"]);
  }
  assert.deepEqual(await statesOf(() => fetch(refuses.url)), ["unknown", "unknown"]);
  assert.deepEqual(await statesOf(() => ({ state: "failed", ok: false })), ["succeeded", "succeeded"]);
});

for (const [effect, state] of Object.entries({ generate: "failed", idempotent: "unknown" })) {
  async function assertOneRunsAgain(user) {
    const before = user.runs;
    const results = await Promise.all(
      Array.from({ length: 5 }, (_, it) => user.once("a", () => sleep(20).then(() => it))),
    );
    assert.deepEqual(
      [new Set(results.map((result) => `${result.state} ${result.value}`)).size, user.runs - before],
      [1, 1],
    );
    assert.equal(results[0].state, "succeeded");
  }

  test(`${effect} work that threw is run again by one of five callers`, async () => {
    const user = userOf(memoryLedger(), { effect });
    assert.equal((await user.once("a", fails)).state, state);
    await assertOneRunsAgain(user);
  });

  test(`${effect} work whose process was killed is run again by one of five callers`, async () => {
    const [file, options] = [temporaryFile(), { scope: "ann", key: "a", effect, leaseMs: 600 }];
    const source = `import { DatabaseSync } from "node:sqlite";
      import { once, sqliteLedger } from "resilient-fetch/server";
      const ledger = sqliteLedger(new DatabaseSync(${JSON.stringify(file)}));
      await once(ledger, ${JSON.stringify(options)}, () => process.kill(process.pid, "SIGKILL"));`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", source], { cwd: testRoot });
    assert.deepEqual(await next(child, "exit"), [null, "SIGKILL"]);
    await assertOneRunsAgain(userOf(sqliteLedger(new DatabaseSync(file)), options));
  });
}

test("an effect that once does not know is a TypeError", () =>
  assert.rejects(userOf(memoryLedger()).once("a", fails, { effect: "read" }), {
    name: "TypeError",
    message: /"effect"/,
  }));
