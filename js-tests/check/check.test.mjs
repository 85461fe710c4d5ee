// `resilient-fetch check`, on servers that keep the protocol and on servers that break it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { idempotent, memoryLedger } from "resilient-fetch/server";
import { root } from "../docs/blocks.mjs";
import { fails, sleep } from "../server/conformance.mjs";
import { listen } from "../server/setup.mjs";
import { assertHas } from "../support/expect.mjs";
import { closedPort, hang, partly, reply, serve } from "../support/server.mjs";
import { check, command } from "./command.mjs";
import { FAULTS, faultyServer } from "./faulty-server.mjs";

const LOOKUP = ["--lookup", "/book/{jobId}"];
const ALL = [...LOOKUP, "--refused-body", "{}", "--failing-body", '{"room":"boom"}'];

test("this package's server keeps every rule that docs/protocol.md names", async (t) => {
  const [ledger, options] = [memoryLedger(), { scope: "ann", onError() {} }];
  const app = new Hono()
    .onError((_, c) => c.body(null, 500))
    .get("/book/:id", (c) => idempotent.status(ledger, c.req.param("id"), options))
    .post("/book", idempotent.hono(ledger, options), async (c) => {
      const { room } = await sleep(300).then(() => c.req.json());
      return room === "boom" ? fails() : c.json({}, room ? 201 : 400);
    });
  const { code, rules } = await check(`${await listen(t, getRequestListener(app.fetch))}/book`, ...ALL);
  assert.deepEqual([code, rules.filter(({ result }) => result !== "passed")], [0, []]);
  const rows = readFileSync(join(root, "docs/protocol.md"), "utf8").matchAll(
    /^\| `([a-z-]+)` \| (required|optional) /gm,
  );
  assert.deepEqual(
    rules.map(({ rule, required }) => [rule, required]),
    Array.from(rows, ([, rule, need]) => [rule, need === "required"]),
  );
  assert.deepEqual(new Set(Object.values(FAULTS)), new Set(rules.filter((it) => it.required).map(({ rule }) => rule)));
});

test("a server that breaks a required rule fails by that rule's name", { concurrency: 4 }, async (t) => {
  assertHas(await check(`${(await serve(t, faultyServer())).url}/book`, ...ALL), { code: 0, failed: [] });
  const each = Object.entries(FAULTS).map(([fault, rule]) =>
    t.test(fault, async (inner) => {
      const { code, failed } = await check(`${(await serve(inner, faultyServer(fault))).url}/book`, ...ALL);
      assert.ok(code === 1 && failed.includes(rule), `exit ${code}, failed: ${failed}`);
    }),
  );
  await Promise.all(each);
});

test("a server of 0.1.0's protocol passes, and only its URLs are asked, with the header", async (t) => {
  for (const lookup of [[], LOOKUP]) {
    const { url, calls } = await serve(t, faultyServer(undefined, { hasFence: false }));
    const args = [`${url}/book?key=secret`, "--body", '{"room":12}', "--header", "Authorization: Bearer secret"];
    const { code, stdout } = await command("check", ...args, ...lookup);
    assert.equal(code, 0);
    assert.match(stdout, /^This makes real writes.*\/book\n[^]*^ok +replay +required +a repeat got 201[^]*^Passed/m);
    assert.doesNotMatch(stdout, /secret/);
    const asked = calls.map(
      (call) => `${call.method} ${call.url.replace(/check-[\w-]+$/, "")} ${call.headers.authorization}`,
    );
    const allowed = ["POST /book?key=secret Bearer secret", ...(lookup.length > 0 ? ["GET /book/ Bearer secret"] : [])];
    assert.deepEqual(new Set(asked), new Set(allowed));
  }
});

test("a URL that cannot be tested ends soon, and the cause is named", async (t) => {
  const elsewhere = await serve(t, hang);
  for (const [handler, cause] of [
    [hang, /timed out/],
    [partly(200, "{"), /timed out/],
    [reply(307, "", { location: elsewhere.url }), /redirect \(307\)/],
    [reply(200, "<p>Sign in</p>", { "content-type": "text/html" }), /HTML/],
    [reply(401), /--header/],
    [reply(409), /--body/],
    [undefined, /ECONNREFUSED/],
  ]) {
    const url = handler ? (await serve(t, handler)).url : await closedPort();
    const { code, error } = await check(url, "--timeout-ms", /timed/.test(cause.source) ? "300" : "8000");
    assert.equal(code, 1);
    assert.match(error, cause);
  }
  assert.deepEqual(elsewhere.calls, []);
});

test("--help explains, and wrong arguments send nothing", async (t) => {
  const { url, calls } = await serve(t, hang);
  const help = await command("check", "--help");
  assert.deepEqual([help.code, /--lookup TEMPLATE/.test(help.stdout)], [0, true]);
  for (const [args, complaint] of [
    [[], /"check"/],
    [["check", url], /--body is required/],
    [["check", "localhost:80", "--body", "{}"], /http:\/\//],
    [["check", url, "--body", "{room:1}"], /--body must be JSON/],
    [["check", url, "--body", "{}", "--lookup", "/status"], /\{jobId\}/],
    [["check", url, "--body", "{}", "--header", "Bearer secret"], /Name: value/],
    [["check", url, "--body", "{}", "--force"], /--force/],
  ]) {
    const { code, stderr } = await command(...args);
    assert.deepEqual([code, complaint.test(stderr.split("\n")[0]), /secret/.test(stderr)], [2, true, false], stderr);
  }
  assert.deepEqual(calls, []);
});
