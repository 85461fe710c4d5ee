// examples/worker, bundled by wrangler and bound as its own configuration says.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { ResilientFetch } from "resilient-fetch";
import { testRoot } from "../support/bundle.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { events, ok, quick, reply, reset, serve } from "../support/server.mjs";
import { startWorkerd } from "../support/workerd.mjs";
import { sqlite } from "./harness.mjs";

const example = join(testRoot, "../examples/worker");
const config = JSON.parse(readFileSync(join(example, "wrangler.json"), "utf8"));
const run = promisify(execFile);

async function bundleWithWrangler(t) {
  const folder = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  // The banner is what checks for updates.
  const env = { ...process.env, WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true", XDG_CONFIG_HOME: folder };
  const wrangler = join(testRoot, "node_modules/wrangler/bin/wrangler.js");
  await run(process.execPath, [wrangler, "deploy", "--dry-run", "--outdir", folder], { cwd: example, env });
  const wasm = readdirSync(folder).filter((name) => name.endsWith(".wasm"));
  const modules = wasm.map((name) => ({ type: "CompiledWasm", path: join(folder, name) }));
  return { modulesRoot: folder, modules: [{ type: "ESModule", path: join(folder, "index.js") }, ...modules] };
}

test("the example type-checks", async () => {
  const tsc = join(testRoot, "../node_modules/typescript/bin/tsc");
  const flags = ["--ignoreConfig", "--noEmit", "--strict", "--module", "nodenext", "--lib", "es2023,dom,dom.iterable"];
  const { stdout } = await run(process.execPath, [tsc, ...flags, "src/index.ts"], { cwd: example }).catch(
    (failed) => failed,
  );
  assert.equal(stdout, "");
});

test("the example", async (t) => {
  const chunk = 'data: {"object":"chat.completion.chunk","choices":[{"delta":{"content":"Hi"}}]}\n\n';
  const ai = await serve(
    t,
    reply(529),
    events(`${chunk}data: [DONE]\n\n`),
    reply(429, { error: { code: "insufficient_quota" } }),
  );
  const hotel = await serve(t, reply(201, { id: "b1" }), reset, reply(503, "", { "retry-after": "1" }), ok);
  const mail = await serve(t, ok);
  const secrets = { AI_KEY: "ai-key", HOTEL_KEY: "hotel-key", USERS: '{"token-1":"ann","token-2":"bao"}' };
  const { url } = await startWorkerd(t, [
    {
      ...(await bundleWithWrangler(t)),
      compatibilityDate: config.compatibility_date,
      compatibilityFlags: config.compatibility_flags,
      bindings: { ...config.vars, ...secrets, AI_URL: ai.url, HOTEL_URL: hotel.url, MAIL_URL: mail.url },
      durableObjects: Object.fromEntries(
        config.durable_objects.bindings.map((one) => [one.name, sqlite(one.class_name)]),
      ),
      queueProducers: Object.fromEntries(config.queues.producers.map((one) => [one.binding, one.queue])),
      queueConsumers: Object.fromEntries(
        config.queues.consumers.map((one) => [
          one.queue,
          { maxRetries: one.max_retries, maxBatchTimeout: one.max_batch_timeout },
        ]),
      ),
    },
  ]);
  const page = () => new ResilientFetch(quick);
  const post = { method: "POST", body: "{}", headers: { authorization: "Bearer token-1" } };

  await t.test("streams a chat after one retry, under the Worker's key", async () => {
    const seen = await Array.fromAsync(page().stream(`${url}/chat`, { ...post, effect: "generate" }));
    assert.match(seen[0].data, /"Hi"/);
    assert.deepEqual(
      ai.calls.map((call) => call.headers.authorization),
      ["Bearer ai-key", "Bearer ai-key"],
    );
  });

  await t.test("says that the account is out of credit, or that the user must sign in", async () => {
    assertHas(await page().send(`${url}/chat`, { ...post, effect: "generate" }), {
      reason: "quota_exhausted",
      attempts: 1,
    });
    assertHas(await page().send(`${url}/chat`, { ...post, headers: {} }), { reason: "auth" });
  });

  await t.test("books once, mails once, and shows the booking to its owner alone", async () => {
    for (let click = 0; click < 2; click++) {
      const { response } = await page().send(`${url}/bookings`, { ...post, jobId: "draft-1", effect: "idempotent" });
      assert.deepEqual(await response.json(), { id: "b1" });
    }
    await until(() => mail.calls.length > 0);
    assert.deepEqual(
      [hotel.calls.length, mail.calls.map((call) => JSON.parse(call.body))],
      [1, [{ user: "ann", booking: "b1" }]],
    );
    const find = async (token) =>
      (await fetch(`${url}/bookings?ref=draft-1`, { headers: { authorization: `Bearer ${token}` } })).status;
    assert.deepEqual([await find("token-1"), await find("token-2")], [200, 404]);
  });

  await t.test("does not repeat a booking that the hotel left unanswered", async () => {
    const outcome = await page().send(`${url}/bookings`, { ...post, effect: "idempotent" });
    assert.deepEqual([outcome.state, hotel.calls.length], ["unknown", 2]);
  });

  await t.test("accepts a cancellation while the hotel is down, and delivers it later", async () => {
    assertHas(await page().send(`${url}/bookings/b1`, { method: "DELETE", headers: post.headers }), {
      state: "pending",
    });
    await until(() => hotel.calls.length === 4);
    assertHas(hotel.calls[3], { method: "DELETE", url: "/guests/ann/bookings/b1" });
  });
});
