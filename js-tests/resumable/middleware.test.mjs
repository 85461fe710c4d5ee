// `resumable.express` and `resumable.hono` on real sockets, with a bare fetch.

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import compression from "compression";
import express from "express";
import { Hono } from "hono";
import { CORS_ALLOW_HEADERS, memoryLedger, resumable } from "resilient-fetch/server";
import { listen as serve } from "../server/setup.mjs";
import { gist, listen, puppet, runOf, says } from "./conformance.mjs";

const options = { scope: () => "ann", onError() {} };

/** Each gives a request listener whose route passes on the `Response` of `model(body, { signal })`. */
const APPS = {
  Express(model) {
    const app = express().use(compression());
    app.use((_, res, next) => (res.setHeader("x-earlier", "yes"), next()));
    app.all("/chat", express.json(), resumable.express(memoryLedger(), options), async (req, res) => {
      const response = await model(req.body, { signal: res.locals.signal });
      res.writeHead(response.status, Object.fromEntries(response.headers));
      await pipeline(Readable.fromWeb(response.body), res);
    });
    return app.use((_error, _req, res, _next) => (res.headersSent ? res.destroy() : res.status(500).end()));
  },
  Hono(model) {
    const app = new Hono().use((c, next) => (c.res.headers.set("x-earlier", "yes"), next()));
    app.all("/chat", resumable.hono(memoryLedger(), options), async (c) => {
      assert.equal(c.req.raw.signal, c.get("signal"));
      return model(await c.req.json(), { signal: c.get("signal") });
    });
    return getRequestListener(app.onError((_, c) => c.body(null, 500)).fetch, { overrideGlobalObjects: false });
  },
};

for (const [name, appFor] of Object.entries(APPS)) {
  async function start(t, ...models) {
    const url = await serve(
      t,
      appFor((...args) => models.shift()(...args)),
    );
    return (method, headers) =>
      fetch(`${url}/chat`, {
        method,
        headers: { "idempotency-key": "a", "content-type": "application/json", ...headers },
        body: method === "POST" ? '{"text":"hi"}' : undefined,
      });
  }
  const check = (title, run) => test(`${name}: ${title}`, { timeout: 20_000 }, run);

  check("the handler outlives its connection", async (t) => {
    const model = puppet({ "set-cookie": "a=b" });
    const ask = await start(t, model);
    model.say("a");
    const response = await ask("POST");
    assert.deepEqual([response.headers.get("x-earlier"), response.headers.getSetCookie()], ["yes", ["a=b"]]);
    const first = listen(response);
    const run = runOf(await first.until("data: a"));
    await first.leave();
    const again = await ask("GET", { "last-event-id": `${run}.1` });
    assert.deepEqual([again.headers.get("x-earlier"), again.headers.getSetCookie()], ["yes", []]);
    const second = listen(again);
    model.say("b");
    await second.until("data: b");
    model.say("c");
    model.end();
    assert.deepEqual(gist(await second.until()), ["b", "c", "succeeded"]);
  });

  check("a long answer arrives whole", async (t) => {
    const text = `data: ${"a".repeat(1000)}\n\n`.repeat(4000);
    const words = gist(await (await (await start(t, says(text)))("POST")).text());
    assert.deepEqual([words.length, words.at(-1)], [4001, "succeeded"]);
  });

  check("a stop reaches the signal", async (t) => {
    const model = puppet();
    const ask = await start(t, model);
    model.say("a");
    const first = listen(await ask("POST"));
    assert.equal((await ask("DELETE")).status, 204);
    await model.aborted;
    assert.deepEqual(gist(await first.until()), ["a", "cancelled"]);
  });

  check("a stop before the handler's answer cancels, whatever the handler goes on to write", async (t) => {
    const late = (_, { signal }) => {
      void ask("DELETE");
      return new Promise((resolve) =>
        signal.addEventListener("abort", () => setTimeout(resolve, 0, says("data: a\n\n")())),
      );
    };
    const ask = await start(t, late);
    assert.deepEqual(gist(await (await ask("POST")).text()), ["cancelled"]);
  });

  check("failures free the key, and a plain answer is replayed", async (t) => {
    const refuse = () => new Response("no", { status: 503 });
    const ask = await start(
      t,
      refuse,
      () => Promise.reject(new Error("no model")),
      (body) => Response.json(body),
    );
    assert.deepEqual([(await ask("POST")).status, (await ask("POST")).status], [503, 500]);
    for (const method of ["POST", "POST", "GET"]) assert.deepEqual(await (await ask(method)).json(), { text: "hi" });
  });

  check("a body that breaks is incomplete", async (t) => {
    const model = puppet();
    const ask = await start(t, model);
    model.say("a");
    const first = listen(await ask("POST"));
    await first.until("data: a");
    model.break();
    assert.deepEqual(gist(await first.until()), ["a", "failed incomplete", "cut"]);
    assert.deepEqual(gist(await listen(await ask("GET")).until()), ["a", "failed incomplete", "cut"]);
  });
}

test("a preflight may allow Last-Event-ID", () => assert.match(CORS_ALLOW_HEADERS, /\blast-event-id\b/));
