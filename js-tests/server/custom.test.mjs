// `customLedger` on the manual's store, and `checkLedger` on that store with one fault planted at a time.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { admin, customLedger, memoryLedger, resumable } from "resilient-fetch/server";
import { checkLedger } from "resilient-fetch/testing";
import { importRecipe } from "../docs/blocks.mjs";
import { gist, listen, puppet } from "../resumable/conformance.mjs";
import { until } from "../support/expect.mjs";
import { fails, gate, sleep, stateOf, userOf } from "./conformance.mjs";

const { mapStore } = await importRecipe("docs/ledgers.md", "Any other store");
const NO_CHUNKS = { after: 0, limit: 0 };

/** Each gives the methods to replace in a sound store, after what a failure must then speak of. */
const FAULTS = {
  "a write compares, and only later sets": [
    /30 copies/,
    (store) => ({
      async write(id, expected, change) {
        const { now, value } = await store.read(id, NO_CHUNKS);
        if (value !== expected) return { now, written: false };
        await sleep(5);
        for (;;)
          if ((await store.write(id, (await store.read(id, NO_CHUNKS)).value, change)).written)
            return { now, written: true };
      },
    }),
  ],
  "an update ignores what was expected": [
    /one wins/,
    (store) => ({
      async write(id, expected, change) {
        const result = await store.write(id, expected, change);
        return result.written || !expected ? result : this.write(id, (await store.read(id, NO_CHUNKS)).value, change);
      },
    }),
  ],
  "bytes are kept as text": [
    /bytes are kept/,
    (store) => ({
      write: (id, expected, { chunk, ...change }) =>
        store.write(id, expected, {
          ...change,
          chunk: chunk && { ...chunk, bytes: Buffer.from(`${Buffer.from(chunk.bytes)}`) },
        }),
    }),
  ],
  "chunks are never cleared": [
    /expire/,
    (store) => ({ write: (id, expected, change) => store.write(id, expected, { ...change, clear: false }) }),
  ],
  "nothing is removed": [/a refusal frees/, () => ({ remove: async () => ({ now: Date.now(), written: true }) })],
  "a list is out of order": [
    /oldest first/,
    (store) => ({
      list: (...args) => store.list(...args).then(({ now, records }) => ({ now, records: records.toReversed() })),
    }),
  ],
};

test("checkLedger passes the manual's store", async () => {
  assert.deepEqual(await checkLedger(() => customLedger(mapStore())), { passed: true, failures: [] });
});

describe("checkLedger", { concurrency: true }, () => {
  for (const [fault, [complaint, plant]] of Object.entries(FAULTS)) {
    test(`catches it when ${fault}`, async () => {
      const { passed, failures } = await checkLedger((store = mapStore()) =>
        customLedger({ ...store, ...plant(store) }),
      );
      assert.equal(passed, false);
      assert.match(failures.join("\n"), complaint);
    });
  }

  test("says so if there is no ledger to check", async () => {
    for (const make of [fails, () => ({}), () => undefined]) assert.equal((await checkLedger(make)).failures.length, 1);
    await assert.rejects(checkLedger(memoryLedger()), /takes a function/);
  });
});

test("on a store that fails or gives no time, nothing runs, and the cause is named", async () => {
  const rejecting = Object.fromEntries(Object.keys(mapStore()).map((name) => [name, async () => fails()]));
  const timeless = { ...mapStore(), write: async () => ({ written: true }), read: async () => ({ chunks: [] }) };
  for (const [store, cause] of [
    [rejecting, /it broke/],
    [timeless, /must give "now"/],
  ]) {
    const user = userOf(customLedger(store));
    assert.deepEqual([await stateOf(user.post("a")), user.runs], [[502, "unknown"], 0]);
    assert.match(user.errors.join(), cause);
    assert.match((await checkLedger(() => customLedger(store))).failures.join(), cause);
  }
  await assert.rejects(admin(customLedger(rejecting)).list(), /it broke/);
  assert.throws(() => customLedger({ ...rejecting, list: undefined }), { name: "TypeError", message: /"list"/ });
});

test("setting the wall clock forward ends no lease of the memory ledger", async (t) => {
  const [ledger, model, held, realNow] = [memoryLedger(), puppet(), gate(), Date.now];
  const user = userOf(ledger);
  const ask = async (method) =>
    listen(
      await resumable(
        ledger,
        new Request("http://127.0.0.1/", { method, headers: { "idempotency-key": "a" } }),
        model,
        { scope: "ann" },
      ),
    );
  const [answer, first] = [user.post("a", held.work), await ask("POST")];
  model.say("a");
  await Promise.all([first.until("data: a"), held.started]);
  t.mock.method(Date, "now", () => realNow() + 20_000);
  const second = await ask("GET");
  await second.until("data: a");
  assert.deepEqual([await stateOf(user.status("a")), (await admin(ledger).list()).jobs], [[202, "pending"], []]);
  model.end();
  held.go();
  for (const reader of [first, second]) assert.deepEqual(gist(await reader.until()), ["a", "succeeded"]);
  await answer;
});

test("judges that hang hold up no other job, and a late verdict still counts", async () => {
  const ledger = memoryLedger();
  const [user, errors, late] = [userOf(ledger), [], Promise.withResolvers()];
  for (let key = 0; key < 120; key++) await user.post(`${key}`, fails);
  const tools = admin(ledger, { onError: (error) => errors.push(error.message) });
  let asked = 0;
  const counts = await tools.reconcile(() => (asked++ < 10 ? late.promise : { state: "succeeded" }));
  assert.deepEqual([counts, errors.length], [{ seen: 120, settled: 110 }, 10]);
  assert.match(errors[0], /no verdict within/);
  late.resolve({ state: "failed" });
  await until(async () => (await tools.list()).jobs.length === 0);
});
