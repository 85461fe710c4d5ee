// A crowd against rate limiters that were written elsewhere.

import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import express from "express";
import { rateLimit } from "express-rate-limit";
import { ResilientFetch } from "resilient-fetch";
import { startNginx } from "../support/nginx.mjs";
import { ok, serve } from "../support/server.mjs";

const JOBS = 200;

async function listen(t, app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

async function finishesACrowd(t, url) {
  const client = new ResilientFetch();
  await Promise.all(Array.from({ length: JOBS }, (_, id) => client.send(`${url}/items/${id}`)));
  const { outcomes, attempts, failedAttempts } = client.stats();
  t.diagnostic(`${(attempts / JOBS).toFixed(2)} calls a job`);
  assert.equal(outcomes.succeeded, JOBS);
  assert.ok(failedAttempts > 0, "the limit was never met");
}

describe("200 jobs at once all finish", { concurrency: true }, () => {
  for (const burst of [0, 20]) {
    test(`behind nginx's limit_req, with a burst of ${burst}`, async (t) => {
      const { port } = new URL((await serve(t, ok)).url);
      await finishesACrowd(t, await startNginx(t, [port], { readTimeout: "30s", rateLimit: { perSecond: 30, burst } }));
    });
  }

  for (const headers of [{}, { standardHeaders: "draft-8", legacyHeaders: false }, { legacyHeaders: false }]) {
    test(`behind express-rate-limit, with ${JSON.stringify(headers)}`, async (t) => {
      const app = express().use(rateLimit({ windowMs: 1000, limit: 30, ...headers }), (_, response) =>
        response.end("ok"),
      );
      await finishesACrowd(t, await listen(t, app));
    });
  }

  test("when express-rate-limit limits their polls", async (t) => {
    const limit = rateLimit({ windowMs: 1000, limit: 30 });
    const app = express()
      .post("/jobs/:id", ({ params }, response) => response.status(202).location(`/status/${params.id}`).end())
      .get("/status/:id", limit, (_, response) => response.json({ status: "succeeded" }));
    const [url, client, lanes] = [await listen(t, app), new ResilientFetch({ observers: [noteLanes] }), new Set()];
    function noteLanes({ type }) {
      if (type === "request") for (const { path } of client.stats().lanes) lanes.add(path);
    }
    const start = (_, id) => client.send(`${url}/jobs/${id}`, { method: "POST", poll: true });
    await Promise.all(Array.from({ length: JOBS }, start));
    const { outcomes, attempts } = client.stats();
    assert.deepEqual([outcomes.succeeded, attempts], [JOBS, JOBS]);
    assert.ok(lanes.has("/status/*"), "the polls were never paced");
  });
});
