import assert from "node:assert/strict";
import { test } from "node:test";
import { assertHas, until } from "../support/expect.mjs";
import { hang, ok, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";
import { persisted, sqlite, startWorker } from "./harness.mjs";

// A message is the call to make. What the consumer does with it is noted, and `loseAck` turns a first ack into a retry.
const SOURCE = `
  const client = new ResilientFetch({ backoff: { baseMs: 5, maxMs: 20 }, deadlineMs: 5000, ...env.OPTIONS });
  const log = { steps: [], dead: [], errors: [] };
  const noted = (message) => ({
    id: message.id, body: message.body, attempts: message.attempts,
    ack() {
      log.steps.push("ack");
      if (message.body.loseAck && message.attempts === 1) message.retry(); else message.ack();
    },
    retry(options) { log.steps.push("retry " + options.delaySeconds); message.retry(options); },
  });
  export default {
    async fetch(request) {
      if (request.method === "POST") await env.JOBS.sendBatch((await request.json()).map((body) => ({ body })));
      return Response.json(log);
    },
    queue: (batch) => consumeBatch({ queue: batch.queue, messages: batch.messages.map(noted) }, {
      client, ledger: env.LEDGER, maxDeliveries: 3, leaseMs: 900, backoff: { baseMs: 0, jitter: "none" },
      request({ loseAck, throws, ...call }, { attempts }) {
        if (attempts <= throws) throw new Error("no token");
        return { method: "POST", body: "room 1", ...call };
      },
      deadLetter: (letter) => log.dead.push(structuredClone(letter)),
      onError: (error) => log.errors.push(error.message),
    }),
  };`;
const BINDINGS = {
  durableObjects: { LEDGER: sqlite("JobLedger") },
  queueProducers: { JOBS: "jobs" },
  queueConsumers: { jobs: { maxBatchTimeout: 0.02, maxRetries: 2 } },
};

async function start(t, shared, OPTIONS = {}) {
  const { url, miniflare } = await startWorker(t, SOURCE, { ...BINDINGS, bindings: { OPTIONS } }, shared);
  const read = async () => (await fetch(url)).json();
  const put = async (...messages) => (await fetch(url, { method: "POST", body: JSON.stringify(messages) })).json();
  /** Queues a message, and resolves with what was noted up to its last acknowledgement. */
  async function deliver(message, acks = message.loseAck ? 2 : 1) {
    const before = await read();
    await put(message);
    const since = async () =>
      Object.fromEntries(Object.entries(await read()).map(([name, list]) => [name, list.slice(before[name].length)]));
    await until(async () => (await since()).steps.filter((step) => step === "ack").length === acks);
    return since();
  }
  return { miniflare, put, deliver };
}

test("a Queues consumer", async (t) => {
  const { deliver } = await start(t);

  await t.test("acknowledges a success or a 202, and does not send it again when the ack is lost", async () => {
    for (const answer of [ok, reply(202)]) {
      const origin = await serve(t, answer);
      assertHas(await deliver({ url: origin.url, loseAck: true }), { steps: ["ack", "ack"], dead: [] });
      assert.equal(origin.calls.length, 1);
    }
  });

  await t.test("delays a refused message by the server's wait, and keeps its key", async () => {
    const origin = await serve(t, reply(429, "", { "retry-after": "1" }), ok);
    assertHas(await deliver({ url: origin.url }), { steps: ["retry 1", "ack"], dead: [] });
    const [first, second] = origin.calls;
    assert.ok(second.at - first.at >= 990);
    assert.equal(second.headers["idempotency-key"], first.headers["idempotency-key"]);
  });

  await t.test("hands a lasting refusal to the dead letters at once, with its cause", async () => {
    const origin = await serve(t, reply(402, { error: { code: "no_credit" } }));
    const { steps, dead } = await deliver({ url: origin.url });
    assert.deepEqual([steps, dead[0].body], [["ack"], { url: origin.url }]);
    assertHas(dead[0].status, {
      state: "failed",
      reason: "quota_exhausted",
      httpStatus: 402,
      providerCode: "no_credit",
    });
  });

  await t.test("sends once for each delivery, and gives up on the last rather than lose the message", async () => {
    const origin = await serve(t, reply(529));
    const { steps, dead } = await deliver({ url: origin.url });
    assert.deepEqual([steps, dead[0].status.state, origin.calls.length], [["retry 0", "retry 0", "ack"], "failed", 3]);
  });

  await t.test("never repeats a doubtful write, however often it is delivered", async () => {
    const origin = await serve(t, reset, ok);
    const { dead } = await deliver({ url: origin.url, loseAck: true });
    assert.deepEqual([dead.map(({ status }) => status.state), origin.calls.length], [["unknown", "unknown"], 1]);
  });

  await t.test("resends an idempotent write, and a later refusal leaves it unknown", async () => {
    const origin = await serve(t, reset, reply(400));
    const { dead } = await deliver({ url: origin.url, effect: "idempotent" });
    assert.deepEqual([dead[0].status.state, origin.calls.length], ["unknown", 2]);
  });

  await t.test("stops paying for a generation", async () => {
    const origin = await serve(t, reset);
    const { dead } = await deliver({ url: origin.url, effect: "generate" });
    assert.deepEqual([dead[0].status.possiblyBilled, origin.calls.length], [2, 2]);
  });

  await t.test("takes two messages with one jobId for one job, unless they differ", async () => {
    const origin = await serve(t, ok);
    for (let copy = 0; copy < 2; copy++) assertHas(await deliver({ url: origin.url, jobId: "one" }), { dead: [] });
    const { dead } = await deliver({ url: origin.url, jobId: "one", body: "room 2" });
    assert.deepEqual([dead[0].status.reason, origin.calls.length], ["key_conflict", 1]);
  });

  await t.test("retries when its request function throws, and reports a wrong option", async () => {
    const origin = await serve(t, ok);
    assert.deepEqual(await deliver({ url: origin.url, throws: 1 }), {
      steps: ["retry 0", "ack"],
      dead: [],
      errors: ["no token"],
    });
    const { dead, errors } = await deliver({ url: origin.url, deadlineMs: "soon" });
    assertHas(dead[0].status, { state: "failed", reason: "invalid_request" });
    assert.match(errors[0], /deadlineMs/);
  });
});

test("a consumer's look-up carries the credentials that its client names", async (t) => {
  const origin = await serve(t, withLookup([reset], [ok]));
  const { deliver } = await start(t, undefined, { credentialNames: ["X-Badge"] });
  const { dead } = await deliver({ url: origin.url, headers: { "x-badge": "1" }, lookup: "/by-ref/{jobId}" });
  assert.deepEqual([dead, writesTo(origin).length, origin.calls.at(-1).headers["x-badge"]], [[], 1, "1"]);
});

test("a send that was cut off by a restart is looked up or given up, and never repeated", async (t) => {
  const [origin, data] = [await serve(t, withLookup([hang], [ok])), persisted()];
  const blind = { url: origin.url, jobId: "blind" };
  const checked = { url: origin.url, jobId: "checked", lookup: "/by-ref/{jobId}" };
  const routed = { url: "/routed", jobId: "routed", lookup: "/by-ref/{jobId}" };
  const other = await serve(t, reply(404));
  const split = (share) => ({
    endpoints: [
      { baseUrl: origin.url, weight: share },
      { baseUrl: other.url, weight: 1 - share },
    ],
  });
  const first = await start(undefined, data, { ...split(1), deadlineMs: 60_000 });
  await first.put(blind, checked, routed);
  await until(() => writesTo(origin).length === 3);
  await first.miniflare.dispose();

  // The local queue keeps no messages over a restart, so the redeliveries are queued again here.
  const { deliver } = await start(t, data, split(0));
  assertHas((await deliver(blind)).dead[0].status, { state: "unknown", stoppedBy: "unsafe_to_repeat" });
  assert.deepEqual((await deliver(checked)).dead, []);
  assert.deepEqual([writesTo(origin).length, origin.calls.at(-1).url], [3, "/by-ref/checked"]);
  // The traffic has moved since, but only the endpoint that had the write can say what became of it.
  assert.deepEqual([(await deliver(routed)).dead, other.calls], [[], []]);
});

test("a batch stays within six open requests, and a write past the plan's subrequests is retried", async (t) => {
  const source = `
    export default {
      async fetch() {
        const log = { open: 0, mostOpen: 0, sent: [], rounds: [], dead: [] };
        let left;
        const client = new ResilientFetch({
          async fetch(_, { body }) {
            if (left-- <= 0) throw new Error("Too many subrequests.");
            log.mostOpen = Math.max(log.mostOpen, ++log.open);
            await scheduler.wait(30);
            log.open--;
            log.sent.push(Number(body));
            return new Response(null, { status: 204 });
          },
        });
        let ids = Array.from({ length: 40 }, (_, id) => id);
        for (const attempts of [1, 2]) {
          const again = [];
          const messages = ids.map((id) => ({ id: "m" + id, body: id, attempts, ack() {}, retry: () => again.push(id) }));
          left = 24;
          await consumeBatch({ queue: "q", messages }, {
            client, ledger: env.LEDGER, deadLetter: (letter) => log.dead.push(letter),
            request: (id) => ({ url: "http://127.0.0.1/", method: "POST", body: String(id) }),
          });
          log.rounds.push((ids = again).length);
        }
        return Response.json(log);
      },
    };`;
  const { url } = await startWorker(t, source, { durableObjects: BINDINGS.durableObjects });
  const { mostOpen, sent, rounds, dead } = await (await fetch(url)).json();
  assert.ok(mostOpen <= 5, `${mostOpen} at once`);
  assert.deepEqual([rounds, dead, sent.length, new Set(sent).size], [[16, 0], [], 40, 40]);
});
