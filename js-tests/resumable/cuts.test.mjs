// The client and the route together, across processes and in workerd.

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { request as forward } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { after, test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { listen, temporaryFile } from "../server/setup.mjs";
import { assertHas, rejection } from "../support/expect.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { seeded } from "../support/random.mjs";
import { quick, reply, serve } from "../support/server.mjs";
import { startWorkerd, worker } from "../support/workerd.mjs";
import { sqlite } from "../workers/harness.mjs";
import { wordsOf } from "./answer.mjs";

const postgres = await startPostgres({ after });

async function startApp(t, database, leaseMs = 15_000) {
  const child = fork(new URL("answer-app.mjs", import.meta.url), [database, leaseMs], { execArgv: ["--no-warnings"] });
  t.after(() => child.kill());
  const [url] = await once(child, "message");
  const app = { url, child, runs: 0 };
  child.on("message", () => app.runs++);
  return app;
}

/** A load balancer that cuts its first `cuts` responses at seeded byte offsets. */
async function startCutter(t, origins, cuts) {
  const random = seeded(16);
  const tally = { cuts: 0, requests: origins.map(() => 0) };
  const url = await listen(t, (request, response) => {
    const index = Math.floor(random() * origins.length);
    let room = tally.cuts < cuts ? 40 + Math.floor(random() * 900) : Infinity;
    tally.requests[index]++;
    const upstream = forward(origins[index] + request.url, { method: request.method, headers: request.headers });
    upstream.on("error", () => response.destroy());
    upstream.on("response", (answer) => {
      response.writeHead(answer.statusCode, answer.headers);
      answer.on("end", () => room >= 0 && response.end()).on("error", () => {});
      answer.on("data", (chunk) => {
        if (room < 0) return;
        const part = chunk.subarray(0, room);
        if ((room -= chunk.length) >= 0) return response.write(part);
        tally.cuts++;
        upstream.destroy();
        response.write(part, () => response.socket.end());
      });
    });
    request.pipe(upstream);
  });
  return { url, tally };
}

function ask(client, url, count, restMs, jobId = "turn") {
  const body = JSON.stringify({ count, restMs });
  return client.stream(url, { method: "POST", body, jobId, effect: "generate", resumable: true, deadlineMs: 200_000 });
}

const dataOf = async (stream) => (await Array.fromAsync(stream)).map(({ data }) => data);

function sharedSqlite() {
  const file = temporaryFile();
  new DatabaseSync(file).exec("PRAGMA journal_mode = WAL");
  return file;
}

for (const [name, create] of Object.entries({ PostgreSQL: postgres.database, SQLite: sharedSqlite })) {
  test(`2,000 events, cut 200 times, arrive from one run over two processes on ${name}`, async (t) => {
    const database = await create();
    const apps = await Promise.all([startApp(t, database), startApp(t, database)]);
    const { url, tally } = await startCutter(
      t,
      apps.map((app) => app.url),
      200,
    );
    const stream = ask(new ResilientFetch(quick), url, 2000, 20);
    assert.deepEqual(await dataOf(stream), wordsOf(2000));
    assertHas(await stream.outcome, { state: "succeeded" });
    assert.deepEqual([tally.cuts, apps[0].runs + apps[1].runs], [200, 1]);
    assert.ok(
      tally.requests.every((count) => count > 50),
      `${tally.requests}`,
    );
  });
}

/** Ends with what `end` does once the stream has begun, and checks that the text so far is right. */
async function interrupt(stream, end) {
  const words = [];
  await rejection(
    (async () => {
      for await (const { data } of stream) if (words.push(data) === 100) await end();
    })(),
  );
  assert.deepEqual(words, wordsOf(words.length));
  return stream.outcome;
}

test("another process stops a run, and tells when its producer has died", async (t) => {
  const database = await postgres.database();
  const [near, far] = await Promise.all([startApp(t, database, 2000), startApp(t, database, 2000)]);
  const client = new ResilientFetch(quick);
  const stop = async () => assertHas(await client.stop(far.url, { jobId: "turn" }), { state: "succeeded" });
  assertHas(await interrupt(ask(client, near.url, 20_000, 20), stop), { state: "cancelled" });

  await ask(client, near.url, 20_000, 20, "doomed")[Symbol.asyncIterator]().next();
  const attached = new ResilientFetch(quick).attach(far.url, { jobId: "doomed" });
  assertHas(await interrupt(attached, () => near.child.kill("SIGKILL")), { state: "failed", reason: "incomplete" });
});

test("the same route runs in workerd on JobLedger", async (t) => {
  const model = await serve(t, reply(204));
  const source = `import { answerRoute } from "./resumable/answer.mjs";
    export { JobLedger } from "resilient-fetch/workers";
    const onRun = () => fetch("${model.url}");
    export default { fetch: (request, env, ctx) => answerRoute(env.LEDGER, request, { ctx, onRun }) };`;
  const workerd = await startWorkerd(t, [await worker(source, { durableObjects: { LEDGER: sqlite("JobLedger") } })]);
  const { url, tally } = await startCutter(t, [workerd.url], 200);
  const client = new ResilientFetch(quick);
  assert.deepEqual(await dataOf(ask(client, url, 2000, 20)), wordsOf(2000));
  assert.deepEqual(await dataOf(client.attach(url, { jobId: "turn" })), wordsOf(2000));
  assert.deepEqual([tally.cuts, model.calls.length], [200, 1]);
  const stopped = await interrupt(ask(client, url, 20_000, 20, "long"), () => client.stop(url, { jobId: "long" }));
  assertHas(stopped, { state: "cancelled" });
});
