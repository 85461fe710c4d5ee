// An operator's work. It runs the recipes of docs/operating.md as printed, with Stripe's SDK on a stand-in for its API.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { admin, idempotent, memoryLedger, sqliteLedger } from "resilient-fetch/server";
import { Stripe } from "stripe";
import { importRecipe } from "../docs/blocks.mjs";
import { testRoot } from "../support/bundle.mjs";
import { until } from "../support/expect.mjs";
import { seeded } from "../support/random.mjs";
import { reply, serve } from "../support/server.mjs";
import { fails, shown, stateOf, userOf } from "./conformance.mjs";
import { temporaryFile } from "./setup.mjs";

const PAGE = "docs/operating.md";

/** Moves both clocks on, since a ledger may go by either. */
function clockOf(t) {
  const [wall, steady] = [Date.now, performance.now.bind(performance)];
  let skipped = 0;
  t.mock.method(Date, "now", () => wall() + skipped);
  t.mock.method(performance, "now", () => steady() + skipped);
  t.mock.method(console, "error", () => {});
  return (minutes) => (skipped += minutes * 60_000);
}

/** A card's name is the status that its payment gets. Every answer to a charge but a decline is a 500. */
async function startStripe(t) {
  const intents = [];
  const { url } = await serve(t, (call, response) => {
    const given = new URLSearchParams(call.method === "GET" ? call.url.split("?")[1] : `${call.body}`);
    const [customer, status] = [given.get("customer"), given.get("payment_method")];
    const data = intents.filter((it) => it.customer === customer && it.created >= given.get("created[gte]"));
    if (call.method === "GET") return reply(200, { object: "list", data, has_more: false })(call, response);
    const metadata = { jobId: given.get("metadata[jobId]") };
    if (status !== "lost")
      intents.push({ id: `pi_${intents.length}`, customer, status, metadata, created: Date.now() / 1000 });
    const isDeclined = status === "requires_payment_method";
    reply(isDeclined ? 402 : 500, { error: { type: isDeclined ? "card_error" : "api_error" } })(call, response);
  });
  return new Stripe("sk_test", { host: "127.0.0.1", port: new URL(url).port, protocol: "http", maxNetworkRetries: 0 });
}

test("payments in doubt are settled by the provider's own record, and none too early", async (t) => {
  const { pay, askStripe } = await importRecipe(PAGE, "Reconciling with a payment provider");
  const [ledger, stripe, skip] = [memoryLedger(), await startStripe(t), clockOf(t)];
  const cards = ["succeeded", "lost", "processing", "requires_payment_method"];
  for (const card of cards) {
    const init = {
      method: "POST",
      headers: { "idempotency-key": `"${card}"` },
      body: JSON.stringify({ amount: 100, card }),
    };
    await pay(ledger, stripe, new Request("http://127.0.0.1/api/payments", init), "cus_1");
  }
  const lookUp = (key) => idempotent.status(ledger, key, { scope: "cus_1" });
  const statuses = () => Promise.all(cards.map(async (card) => (await lookUp(card)).status));
  const pass = () => admin(ledger).reconcile((job) => askStripe(stripe, job));
  assert.deepEqual(await statuses(), [502, 502, 502, 404]);
  assert.deepEqual([await pass(), await statuses()], [{ seen: 3, settled: 1 }, [200, 502, 502, 404]]);
  assert.deepEqual(await shown(lookUp("succeeded")), [200, "succeeded", '{"payment":"pi_0"}']);
  skip(16);
  assert.deepEqual([await pass(), await statuses()], [{ seen: 2, settled: 1 }, [200, 404, 502, 404]]);
});

test("each job that is not settled gets one alert, though the judge or the first alert fails", async (t) => {
  const { reconcileOrAlert } = await importRecipe(PAGE, "Alerting once for each job");
  const [ledger, skip, alerts] = [memoryLedger(), clockOf(t), []];
  for (const key of ["settled", "left", "judge fails"]) await userOf(ledger).post(key, fails);
  const judge = ({ jobId }) =>
    jobId === "judge fails" ? fails() : jobId === "settled" ? { state: "failed" } : undefined;
  let tries = 0;
  const alert = async ({ jobId }) => (tries++ === 0 ? fails() : void alerts.push(jobId));
  for (let pass = 0; pass < 4; pass++, skip(24 * 60)) {
    await Promise.all([1, 2].map(() => reconcileOrAlert(ledger, judge, alert)));
  }
  assert.deepEqual([alerts.toSorted(), tries], [["judge fails", "left"], 3]);
});

test("a payment whose process was killed is listed with whose it is, and can be settled", async () => {
  const file = temporaryFile();
  assert.equal(spawnSync(process.execPath, ["server/killed-payment.mjs", file], { cwd: testRoot }).signal, "SIGKILL");
  const user = userOf(sqliteLedger(file), { scope: "mai" });
  const [tools, pay] = [admin(user.ledger), () => user.post("order-7", fails, { path: "/pay", body: "25 EUR" })];
  await until(async () => (await tools.list()).jobs.length > 0);
  const [{ id, startedAt, ...job }] = (await tools.list()).jobs;
  const label = { customer: "mai", amount: 25 };
  assert.deepEqual(job, { jobId: "order-7", state: "unknown", method: "POST", path: "/pay", label });
  assert.deepEqual([startedAt <= Date.now(), await stateOf(pay())], [true, [502, "unknown"]]);

  assert.equal(await tools.settle(id, { state: "succeeded", response: new Response("paid", { status: 201 }) }), true);
  assert.deepEqual([await shown(pay()), user.runs, await tools.list()], [[201, "succeeded", "paid"], 0, { jobs: [] }]);
});

test("a cursor that has been tampered with is a TypeError, or gives the end of the list", async () => {
  const random = seeded(1);
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const PIECES = ["", "0", "9", "9".repeat(16), ".", "-", "e9", "'", "%", "~", " ", "\0", "\n", "é", "\ud800"];
  for (const ledger of [memoryLedger(), sqliteLedger(temporaryFile())]) {
    const [user, tools] = [userOf(ledger), admin(ledger)];
    for (const key of "abcd") await user.post(key, fails);
    const [{ jobs: all }, { cursor }] = [await tools.list(), await tools.list({ limit: 2 })];
    const seen = new Set();
    for (let round = 0; round < 500; round++) {
      const at = pick([Math.floor(random() * 16), Math.floor(random() * cursor.length)]);
      const changed = cursor.slice(0, at) + pick(PIECES) + cursor.slice(at + pick([0, 1, 5, 99]));
      const { jobs } = await tools
        .list({ cursor: changed })
        .catch((error) => (assert.ok(error instanceof TypeError), {}));
      if (jobs) assert.deepEqual(jobs, all.slice(all.length - jobs.length), changed);
      seen.add(jobs?.length);
    }
    assert.ok([undefined, 0, 2, 4].every((length) => seen.has(length)));
  }
});
