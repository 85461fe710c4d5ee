import assert from "node:assert/strict";
import { test } from "node:test";
import { bundleSplit, gzippedSizes } from "../support/bundle.mjs";

const CLIENT = 'import { ResilientFetch } from "resilient-fetch"; window.client = new ResilientFetch();';

test("the client adds at most 6 KB gzipped before a page's code runs and 229 KB in all, and no other entry", async (t) => {
  const built = await bundleSplit(CLIENT);
  const { before, inAll } = gzippedSizes(built);
  t.diagnostic(`${before} bytes before, ${inAll} in all`);
  assert.ok(before <= 6000, `${before} bytes before`);
  assert.ok(inAll <= 229_000, `${inAll} bytes in all`);
  // The last is fflate's.
  const others = /indexedDB|customElements|useSyncExternalStore|idFromName|toResponse takes|invalid block type/;
  assert.doesNotMatch([...built.files.values()].join(""), others);
});

test("the eager entry and the queue put the core in the bundle, once", async () => {
  for (const [more, modules] of [
    ['import "resilient-fetch/eager";', 1],
    ['export { RecoveryQueue } from "resilient-fetch/queue";', 2],
  ]) {
    const { files, first } = await bundleSplit(CLIENT + more);
    const wasmIn = (names) => [...names].flatMap((name) => files.get(name).match(/"[\w+/]{10000}/g) ?? []).length;
    assert.deepEqual([wasmIn(first), wasmIn(files.keys())], [modules, modules], more);
  }
});

test("a development build, and one for a worker or an edge runtime, has nothing to load later", async () => {
  for (const condition of ["development", "worker", "edge-light"]) {
    const { files } = await bundleSplit(CLIENT, { conditions: [condition] });
    assert.equal(files.size, 1, condition);
  }
});
