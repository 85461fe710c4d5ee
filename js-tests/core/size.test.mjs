import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { bundle } from "../support/bundle.mjs";

test("a bundle of only the client is at most 185 KB gzipped, and holds no other entry", async () => {
  const code = await bundle('export { ResilientFetch } from "resilient-fetch";', { minify: true });
  const { length } = gzipSync(code);
  assert.ok(length <= 185_000, `${length} bytes`);
  assert.doesNotMatch(code, /indexedDB|customElements|useSyncExternalStore|idFromName/);
});
