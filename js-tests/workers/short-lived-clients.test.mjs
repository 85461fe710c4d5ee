// A Worker that makes a client for each request. Before 2025-05-05 it has no FinalizationRegistry to free them with.

import assert from "node:assert/strict";
import { test } from "node:test";
import { retainedBy, startWorker } from "./harness.mjs";

const SOURCE = `
  const fetch = async () => new Response("booked");
  export default { async fetch(request) {
    // The measure must see wasm memory, or this test could not fail.
    if (request.method === "PUT") return new Response(void (globalThis.ballast = new WebAssembly.Memory({ initial: 1024 }).buffer));
    let succeeded = 0;
    for (let count = 0; count < 500; count++) {
      const { state } = await new ResilientFetch({ fetch }).send("https://api.test/", { method: "POST", jobId: "a" });
      if (state === "succeeded") succeeded++;
    }
    return Response.json([succeeded, typeof FinalizationRegistry]);
  } };`;

test("30,000 short-lived clients leave under 48 MiB, at a compatibility date of 2025-05-01", async (t) => {
  const { url, miniflare } = await startWorker(t, SOURCE, { compatibilityDate: "2025-05-01" }, { inspectorPort: 0 });
  for (let batch = 0; batch < 60; batch++) assert.deepEqual(await (await fetch(url)).json(), [500, "undefined"]);
  const retained = (await retainedBy(miniflare)) / 2 ** 20;
  t.diagnostic(`${retained.toFixed(1)} MiB`);
  await fetch(url, { method: "PUT" });
  assert.ok((await retainedBy(miniflare)) / 2 ** 20 >= Math.max(64, retained + 32), "the measure misses wasm memory");
  assert.ok(retained < 48, `${retained} MiB`);
});
