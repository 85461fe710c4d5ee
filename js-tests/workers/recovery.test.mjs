import assert from "node:assert/strict";
import { test } from "node:test";
import { drainOnAlarm } from "resilient-fetch/workers";
import { storeCases } from "../queue/store-conformance.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { hang, ok, reply, serve, withLookup, writesTo } from "../support/server.mjs";
import { persisted, sqlite, startWorker } from "./harness.mjs";

const SOURCE = `
  import { RecoveryQueue } from "resilient-fetch/queue";
  import { drainOnAlarm, durableObjectStore } from "resilient-fetch/workers";
  import { storeCases } from "./queue/store-conformance.mjs";
  export class Outbox {
    constructor(state) {
      this.state = state;
      this.alarms = 0;
      const client = new ResilientFetch({ maxAttempts: 1, backoff: { baseMs: 5, maxMs: 20 } });
      this.queue = new RecoveryQueue({ client, store: durableObjectStore(state), owner: null, backoff: { baseMs: 50 } });
    }
    async fetch(request) {
      const { method, url, ...init } = await request.json();
      if (method) return Response.json(await this.queue[method](url, { ...init, method: "POST", body: "room 1" }));
      return Response.json({ jobs: await this.queue.list(), alarm: await this.state.storage.getAlarm(), alarms: this.alarms });
    }
    alarm() { this.alarms++; return drainOnAlarm(this.state, this.queue); }
  }
  export class Bare {
    constructor(state) { this.open = () => durableObjectStore(state); }
    async fetch(request) {
      const check = storeCases[await request.json()];
      return Response.json(await check(this.open(), this.open).then(() => "passed", String));
    }
    alarm() {}
  }
  export default { fetch(request) {
    const [, binding, name] = new URL(request.url).pathname.split("/");
    return env[binding].getByName(name).fetch(request);
  } };`;
const BINDINGS = { durableObjects: { OUTBOX: sqlite("Outbox"), BARE: sqlite("Bare") } };

const ask = async (url, body = {}) => (await fetch(url, { method: "POST", body: JSON.stringify(body) })).json();
const statesAt = async (outbox) => (await ask(outbox)).jobs.map(({ state }) => state).join();

test("the Durable Object store", async (t) => {
  const { url } = await startWorker(t, SOURCE, BINDINGS);
  for (const [index, name] of Object.keys(storeCases).entries()) {
    await t.test(name, async () => assert.equal(await ask(`${url}/BARE/${index}`, name), "passed"));
  }

  for (const method of ["add", "send"]) {
    await t.test(`after ${method}, alarms alone see a job through the server's wait, and then rest`, async () => {
      const [origin, outbox] = [await serve(t, reply(503, "", { "retry-after": "1" }), ok), `${url}/OUTBOX/${method}`];
      assertHas(await ask(outbox, { method, url: origin.url }), { state: "pending" });
      await until(() => origin.calls.length === 2);
      assert.ok(origin.calls[1].at - origin.calls[0].at >= 990);
      await until(async () => (await statesAt(outbox)) === "succeeded");
      // The last alarm is the one that will prune the job.
      await until(async () => (await ask(outbox)).alarm > Date.now() + 3_600_000);
      assert.ok((await ask(outbox)).alarms < 10);
    });
  }
});

test("the queue survives a restart of workerd: a waiting job is sent, and one in mid-send is only looked up", async (t) => {
  const data = persisted();
  const busy = await serve(t, reply(503, "", { "retry-after": "2" }), ok);
  const silent = await serve(t, withLookup([hang], [ok]));
  const first = await startWorker(undefined, SOURCE, BINDINGS, data);
  await ask(`${first.url}/OUTBOX/a`, { method: "add", url: busy.url });
  await ask(`${first.url}/OUTBOX/b`, { method: "add", url: silent.url, jobId: "j", lookup: "/by-ref/{jobId}" });
  await until(async () => silent.calls.length && (await ask(`${first.url}/OUTBOX/a`)).jobs[0].retryAt);
  await first.miniflare.dispose();

  const { url } = await startWorker(t, SOURCE, BINDINGS, data);
  // No request wakes the objects.
  await until(() => busy.calls.length === 2 && silent.calls.length === 2);
  for (const name of ["a", "b"]) await until(async () => (await statesAt(`${url}/OUTBOX/${name}`)) === "succeeded");
  assert.deepEqual([`${busy.calls[1].body}`, writesTo(silent).length], ["room 1", 1]);
});

test("a drain that fails is logged, and books another", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const alarms = [];
  const storage = { getAlarm: async () => null, setAlarm: async (at) => alarms.push(at) };
  await drainOnAlarm({ storage }, { drain: () => Promise.reject(new Error("full")) });
  assert.deepEqual([logged.mock.calls[0].arguments[0].message, alarms.map((at) => at > Date.now())], ["full", [true]]);
});
