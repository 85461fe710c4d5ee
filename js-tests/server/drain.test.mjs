import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once as next } from "node:events";
import { after, test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { admin, drain, memoryLedger, postgresLedger, resumable } from "resilient-fetch/server";
import pg from "pg";
import { gist, listen, puppet } from "../resumable/conformance.mjs";
import { until } from "../support/expect.mjs";
import { query, startPostgres } from "../support/postgres.mjs";
import { quick } from "../support/server.mjs";
import { gate, sleep, userOf } from "./conformance.mjs";
import { connect, postgresTools } from "./setup.mjs";

const postgres = await startPostgres({ after });

function chat(ledger, method, handler, key = "a") {
  const request = new Request("http://127.0.0.1/chat", { method, headers: { "idempotency-key": key } });
  return resumable(ledger, request, handler, { scope: "ann" });
}

test("drain gives up at timeoutMs with the number still running, and stops none of them", async () => {
  const ledger = memoryLedger();
  const [user, handler, work] = [userOf(ledger), gate(), gate(() => 7)];
  assert.equal(await drain(ledger), 0);
  const running = [user.post("a", handler.work), user.once("a", work.work)];
  await Promise.all([handler.started, work.started]);
  const began = performance.now();
  assert.deepEqual([await drain(ledger, { timeoutMs: 400 }), await drain(memoryLedger())], [2, 0]);
  assert.ok(performance.now() - began >= 395);
  const drained = drain(ledger);
  [handler, work].forEach(({ go }) => go());
  assert.deepEqual([await drained, (await running[0]).status, (await running[1]).value], [0, 201, 7]);
  for (const options of [{ timeoutMs: -1 }, { timeout: 1 }]) await assert.rejects(drain(ledger, options), TypeError);
});

test("after drain, a stream whose reader has left is whole for another process", async (t) => {
  const [url, model] = [await postgres.database(), puppet()];
  const pool = new pg.Pool({ connectionString: url });
  await listen(await chat(postgresLedger(pool), "POST", model)).leave();
  const drained = drain(postgresLedger(pool));
  await sleep(100);
  model.say("a", "b");
  model.end();
  assert.equal(await drained, 0);
  await pool.end();
  const again = await chat(connect(t, url).ledger, "GET", assert.fail);
  assert.deepEqual(gist(await again.text()), ["a", "b", "succeeded"]);
});

test("a rolling restart of two processes under load loses no answer, and leaves no key in doubt", async (t) => {
  const url = await postgres.database();
  await postgresTools(url);
  async function launch() {
    const child = fork(new URL("rolling-app.mjs", import.meta.url), [url]);
    t.after(() => child.kill("SIGKILL"));
    return { child, port: (await next(child, "message"))[0] };
  }
  const inService = [await launch(), await launch()];
  let [turn, rooms, isOver] = [0, 0, false];
  // A load balancer, which sends nothing more to a process that it has taken out.
  const balanced = (input, init) => fetch(Object.assign(new URL(input), { port: inService[turn++ % 2].port }), init);
  const client = new ResilientFetch({ ...quick, fetch: balanced, maxAttempts: 8 });
  const send = (path) => client.send(`http://127.0.0.1${path}`, { method: "POST", effect: "idempotent" });
  const left = [];
  const USERS = {
    async books(room = ++rooms, path = "book") {
      const { state, response } = await send(`/${path}/${room}`);
      assert.deepEqual([state, await response.json()], ["succeeded", `${room}`]);
    },
    booksLater: () => USERS.books(++rooms, "later").then(() => sleep(100)),
    async leavesAStream(jobId = crypto.randomUUID()) {
      const init = { method: "POST", effect: "generate", resumable: true, jobId };
      for await (const _ of client.stream("http://127.0.0.1/chat", init)) break;
      await sleep(100, left.push(jobId));
    },
  };
  async function keepOn(use) {
    // oxlint-disable-next-line no-unmodified-loop-condition
    while (!isOver) await use();
  }
  const load = Promise.all(Object.values(USERS).flatMap((use) => Array.from({ length: 4 }, () => keepOn(use))));
  for (const index of [0, 1]) {
    const [old, before] = [inService[index], rooms];
    await until(() => rooms > before + 20);
    inService[index] = await launch();
    old.child.kill("SIGTERM");
    assert.deepEqual(await Promise.race([next(old.child, "exit"), load]), [0, null]);
  }
  isOver = true;
  await load;
  await Promise.all(inService.map(({ child }) => (child.kill("SIGTERM"), next(child, "exit"))));

  const booked = (await query(url, "SELECT room FROM bookings ORDER BY room")).map(({ room }) => room);
  assert.deepEqual(
    booked,
    Array.from({ length: rooms }, (_, index) => index + 1),
  );
  const { ledger } = connect(t, url);
  for (const state of ["unknown", "pending"]) assert.deepEqual((await admin(ledger).list({ state })).jobs, []);
  for (const key of left) {
    assert.equal(gist(await (await chat(ledger, "GET", assert.fail, key)).text()).join(""), "0123456789succeeded");
  }
  t.diagnostic(`${rooms} bookings and ${left.length} streams`);
});
