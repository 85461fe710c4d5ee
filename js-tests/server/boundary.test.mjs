// A call from Rust to JavaScript costs far more than the policy's own work, so their number is held down.

import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryLedger } from "resilient-fetch/server";
import { booked, userOf } from "./conformance.mjs";

test("a write calls JavaScript at most 200 times", async (t) => {
  let calls = 0;
  const counting = (functions) =>
    Object.fromEntries(Object.entries(functions).map(([name, call]) => [name, (...args) => (calls++, call(...args))]));
  const { Instance } = WebAssembly;
  t.mock.method(WebAssembly, "Instance", function (module, imports) {
    return new Instance(
      module,
      Object.fromEntries(Object.entries(imports).map(([name, all]) => [name, counting(all)])),
    );
  });
  const user = userOf(memoryLedger());
  const headers = { "content-type": "application/json", accept: "*/*", "user-agent": "test", cookie: "a=b" };
  await user.post("first");
  calls = 0;
  assert.equal((await user.post("second", booked, { headers, body: '{"room":7}' })).status, 201);
  t.diagnostic(`${calls} calls`);
  assert.ok(calls > 0 && calls <= 200, `${calls} calls`);
});
