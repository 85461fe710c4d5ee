// `resumable` with handlers that throw, proxies that compress, long answers and clocks that jump.

import assert from "node:assert/strict";
import { request as forward } from "node:http";
import { test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import compression from "compression";
import express from "express";
import { Hono } from "hono";
import { ResilientFetch } from "resilient-fetch";
import { memoryLedger, resumable, sqliteLedger } from "resilient-fetch/server";
import { ERRORS, SoldOut } from "../server/scripted.mjs";
import { listen as serve, temporaryFile } from "../server/setup.mjs";
import { runModule } from "../support/child.mjs";
import { settles } from "../support/expect.mjs";
import { quick } from "../support/server.mjs";
import { gist, listen, puppet } from "./conformance.mjs";

const options = { scope: "ann", isRefusal: (error) => error instanceof SoldOut, onError() {} };
const KEYED = { headers: { "idempotency-key": "a" } };
const onHono = (...chain) =>
  getRequestListener(new Hono().all("/", ...chain).onError((error, c) => c.body(null, error.status ?? 400)).fetch);

/** Each answers a throw with the error's own status, or else 400. */
const APPS = {
  Express: (handler) =>
    express()
      .use(resumable.express(memoryLedger(), options), handler)
      .use((error, _req, res, _next) => res.status(error.status ?? 400).end()),
  Hono: (handler) => onHono(resumable.hono(memoryLedger(), options), handler),
  resumable: (handler, ledger = memoryLedger()) => onHono((c) => resumable(ledger, c.req.raw, handler, options)),
};

for (const [name, appFor] of Object.entries(APPS)) {
  test(`${name}: a throw is a plain 500, which a write does not repeat and a generate does`, async (t) => {
    for (const [effect, expected] of Object.entries({ write: ["unknown", 500, 1], generate: ["failed", 500, 4] })) {
      for (const kind of ["plain", "sdk", "busy"]) {
        let runs = 0;
        const url = await serve(
          t,
          appFor(async () => Promise.reject(ERRORS[kind](runs++))),
        );
        const outcome = await new ResilientFetch(quick).send(url, { method: "POST", resumable: true, effect });
        assert.deepEqual([outcome.state, outcome.httpStatus, runs], expected);
        assert.equal(outcome.response.headers.get("x-job-state"), null);
      }
    }
  });

  test(`${name}: a refusal keeps its status`, async (t) => {
    for (const [kind, status] of Object.entries({ httpError: 409, httpException: 403, own: 400 })) {
      const url = await serve(
        t,
        appFor(async () => Promise.reject(ERRORS[kind]())),
      );
      assert.equal((await fetch(url, { method: "POST", ...KEYED })).status, status);
    }
  });
}

test("a run that breaks off is a broken body to a reader that does not resume", async (t) => {
  const app = APPS.Express(async (_, res) => {
    res.type("text/event-stream").write("data: a\n\n");
    throw new Error("it broke");
  });
  const url = await serve(t, app);
  const text = await listen(await fetch(url, { method: "POST", ...KEYED })).until();
  assert.deepEqual(gist(text), ["a", "failed incomplete", "cut"]);
  const headers = { ...KEYED.headers, "last-event-id": /^id: (.*)/m.exec(text)[1] };
  assert.deepEqual(gist(await (await fetch(url, { headers })).text()), ["failed incomplete"]);
});

test("behind a proxy that compresses, each event arrives as it is made", async (t) => {
  const model = puppet();
  const origin = await serve(t, APPS.resumable(model));
  const proxy = express().use(compression({ threshold: 0 }), ({ method, headers }, res) => {
    forward(origin, { method, headers }, (answer) =>
      answer.pipe(res.writeHead(answer.statusCode, answer.headers)),
    ).end();
  });
  const reader = listen(await fetch(await serve(t, proxy), { method: "POST", ...KEYED }));
  model.say("a");
  await settles(reader.until("data: a"));
  model.end();
  assert.deepEqual(gist(await reader.until()), ["a", "succeeded"]);
});

test("a wall clock that is set forward does not end a healthy stream", async (t) => {
  const [ledger, model, { now }] = [memoryLedger(), puppet(), Date];
  const ask = (method) => resumable(ledger, new Request("http://127.0.0.1/", { method, ...KEYED }), model, options);
  const first = listen(await ask("POST"));
  model.say("a");
  await listen(await ask("GET")).until("data: a");
  t.mock.method(Date, "now", () => now() + 20_000);
  const second = listen(await ask("GET"));
  await second.until("data: a");
  model.end();
  for (const reader of [first, second]) assert.deepEqual(gist(await reader.until()), ["a", "succeeded"]);
});

test("a stop that its run does not confirm is pending, until the run's lease is over", async () => {
  const file = temporaryFile();
  await runModule(`import { resumable, sqliteLedger } from "resilient-fetch/server";
    const request = new Request("http://127.0.0.1/", { method: "POST", headers: { "idempotency-key": "a" } });
    await resumable(sqliteLedger(${JSON.stringify(file)}), request, () => process.exit(), { scope: "ann", leaseMs: 5000 });`);
  const [ledger, request] = [
    sqliteLedger(file),
    () => new Request("http://127.0.0.1/", { method: "DELETE", ...KEYED }),
  ];
  const stop = () => resumable(ledger, request(), assert.fail, { ...options, leaseMs: 1000 });
  const { status, headers } = await stop();
  assert.deepEqual([status, headers.get("x-job-state"), headers.get("retry-after")], [409, "pending", "1"]);
  const outcome = await new ResilientFetch({ fetch: stop, maxAttempts: 8 }).stop("http://127.0.0.1/", { jobId: "a" });
  assert.equal(outcome.state, "succeeded");
});

test("by default an answer of 200,000 tokens is whole, without that much memory", async () => {
  const source = `import { DatabaseSync } from "node:sqlite";
    import { resumable, sqliteLedger } from "resilient-fetch/server";
    const db = new DatabaseSync(${JSON.stringify(temporaryFile())});
    db.exec("PRAGMA synchronous = OFF");
    const event = (delta, finish_reason) =>
      "data: " + JSON.stringify({ id: "x".repeat(230), choices: [{ index: 0, delta, finish_reason }] }) + "\\n\\n";
    const hundred = new TextEncoder().encode(event({ content: "word " }, null).repeat(100));
    let [left, most] = [2000, 0];
    const body = new ReadableStream({
      pull(controller) {
        if (left % 100 === 0) (gc(), (most = Math.max(most, process.memoryUsage().external)));
        if (left-- > 0) return controller.enqueue(hundred);
        controller.enqueue(event({}, "stop") + "data: [DONE]\\n\\n");
        controller.close();
      },
    });
    const request = new Request("http://127.0.0.1/", { method: "POST", headers: { "idempotency-key": "a" } });
    const handler = () => new Response(body, { headers: { "content-type": "text/event-stream" } });
    let [size, last] = [0];
    for await (last of (await resumable(sqliteLedger(db), request, handler, { scope: "ann" })).body) size += last.length;
    console.log(JSON.stringify({ size, most, last: new TextDecoder().decode(last.slice(-17)) }));`;
  const { size, most, last } = JSON.parse(await runModule(source));
  assert.deepEqual([size > 66e6, last], [true, ": end succeeded\n\n"]);
  assert.ok(most < size / 2, `${most} bytes were held`);
});
