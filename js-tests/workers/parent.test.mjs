import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { ResilientFetch, toResponse } from "resilient-fetch";
import { testRoot } from "../support/bundle.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { hang, ok, quick, reply, reset, serve } from "../support/server.mjs";
import { headersOf, rawRequest } from "./harness.mjs";

const RUNTIMES = {
  Node: [process.execPath],
  Deno: [
    join(testRoot, "node_modules/.bin/deno"),
    "run",
    "--no-lock",
    "--node-modules-dir=manual",
    "--allow-net=127.0.0.1",
    "--allow-read",
    "--allow-env",
  ],
  Bun: [join(testRoot, "node_modules/.bin/bun"), "--no-install"],
};
const post = { method: "POST", body: "room 1" };

for (const [name, [command, ...flags]] of Object.entries(RUNTIMES)) {
  test(`a middle layer in ${name} takes over the job, and tells the truth about it`, async (t) => {
    const faults = {
      "/ok": ok,
      "/500": reply(500),
      "/reset": reset,
      "/hang": hang,
      "/broke": reply(402, { error: { code: "empty" } }),
    };
    const origin = await serve(t, (call, response) => {
      response.setHeader("connection", "close");
      faults[call.url](call, response);
    });
    const env = { ...process.env, DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1" };
    const options = { cwd: testRoot, env, stdio: ["ignore", "pipe", "ignore"], detached: true };
    const child = spawn(command, [...flags, "workers/fixtures/middle-layer.mjs", origin.url], options);
    // The group, since npm's launcher may stand between this and the runtime.
    t.after(() => process.kill(-child.pid));
    const [url] = await once(createInterface(child.stdout), "line");
    const send = async (path, init) => [await new ResilientFetch(quick).send(url + path, init), origin.calls.splice(0)];

    const [failed, tries] = await send("/500");
    assertHas(failed, { state: "failed", reason: "server_error" });
    const numbered = tries.map(({ headers }) => [headers["x-job-id"], headers["x-attempt"], headers["x-max-attempts"]]);
    assert.deepEqual(
      numbered,
      ["1", "2", "3", "4"].map((attempt) => [failed.jobId, attempt, "4"]),
    );

    const [booked, [booking]] = await send("/ok", { ...post, jobId: "draft-1" });
    assert.deepEqual([await booked.response.json(), booking.headers["idempotency-key"]], [{ ok: true }, "draft-1"]);
    assertHas((await send("/broke", post))[0], { state: "failed", reason: "quota_exhausted", providerCode: "empty" });
    const [lost, copies] = await send("/reset", post);
    assert.deepEqual([lost.state, lost.reason, copies.length], ["unknown", "network", 1]);
    assert.equal((await fetch(`${url}/hang`, { ...post, headers: { "x-deadline-ms": "500" } })).status, 504);

    origin.calls.length = 0;
    const { vanish } = await rawRequest(`${url}/hang`);
    await until(() => origin.calls.length === 1);
    const vanishedAt = performance.now();
    vanish();
    await origin.calls[0].closed;
    assert.ok(performance.now() - vanishedAt < 30_000, "the abort ended it, not the deadline");
  });
}

const parent = (headers) => new Request("http://127.0.0.1/", { headers });

test("incoming headers only tighten limits, and junk in them is ignored", async (t) => {
  const origin = await serve(t, reply(500));
  const client = new ResilientFetch({ ...quick, maxAttempts: 2, deadlineMs: 5000, retryBudget: false });
  const cases = [
    [{ "x-deadline-ms": "999999999", "x-max-attempts": "1" }, 2],
    [{ "x-deadline-ms": "-1", "x-max-attempts": "many", "x-job-id": "x".repeat(256) }, 2],
    [{ "x-max-attempts": "9999", "x-attempt": "NaN" }, 1],
    [{ "x-max-attempts": "4, 4", "x-attempt": " 2 " }, 1],
    [{ "x-stainless-retry-count": "0" }, 1],
    [{ "x-deadline-ms": "0" }, 0],
  ];
  for (const [headers, attempts] of cases) {
    const outcome = await client.send(origin.url, { parent: parent(headers) });
    assert.deepEqual([outcome.attempts, outcome.jobId.length], [attempts, 36], JSON.stringify(headers));
  }
  assert.ok(origin.calls.every((call) => Number(call.headers["x-deadline-ms"]) <= 5000));
});

test("an inherited id never joins another caller's job", async (t) => {
  const origin = await serve(t, reply(200, "first"), reply(200, "second"));
  const client = new ResilientFetch();
  const send = async () =>
    (await client.send(origin.url, { ...post, parent: parent({ "x-job-id": "same" }) })).response.text();
  assert.deepEqual((await Promise.all([send(), send()])).toSorted(), ["first", "second"]);
});

test("toResponse: the status alone never misleads, and an SDK is told not to repeat a doubtful write", async (t) => {
  const respond = async (fault, init) =>
    toResponse(await new ResilientFetch(quick).send((await serve(t, fault)).url, { ...post, ...init }));
  const doubtful = await respond(reply(500, "a stack trace"), { parent: parent({ "x-stainless-retry-count": "0" }) });
  assertHas({ status: doubtful.status, ...headersOf(doubtful) }, { status: 502, "x-should-retry": "false" });
  assertHas(await doubtful.json(), { state: "unknown", httpStatus: 500 });
  assert.equal((await respond(hang, { deadlineMs: 100 })).status, 504);
  assert.equal((await respond(reply(202))).status, 202);
  assert.equal((await respond(ok, { signal: AbortSignal.abort() })).status, 499);
  const limited = await respond(reply(429, "", { "retry-after": "900" }));
  assert.deepEqual([limited.status, Number(limited.headers.get("retry-after")) >= 899], [429, true]);
  assert.throws(() => toResponse(new Response()), TypeError);
});
