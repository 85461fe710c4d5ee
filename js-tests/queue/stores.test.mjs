import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryStore } from "resilient-fetch/queue";
import { checkStore, storeCases } from "./store-conformance.mjs";

function opener(make) {
  const stores = {};
  return (name) => (stores[name] ??= make());
}

const failures = (results) => results.filter(({ error }) => error);

test("the memory store conforms", async () => {
  const results = await checkStore(opener(memoryStore));
  assert.deepEqual(failures(results), []);
  assert.equal(results.length, Object.keys(storeCases).length);
});

test("the suite catches a store whose swap is not atomic", async () => {
  const racy = (store = memoryStore()) => ({
    ...store,
    swap: async (key, expected, next) =>
      (await store.get(key)) === expected && (await store.swap(key, await store.get(key), next), true),
  });
  const names = failures(await checkStore(opener(racy))).map(({ name }) => name);
  assert.deepEqual(names, ["of many swaps at once, exactly one wins"]);
});
