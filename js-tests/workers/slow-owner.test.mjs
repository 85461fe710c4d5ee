// A queue whose callbacks take longer than the second at which it polls.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openQueue, post } from "../queue/setup.mjs";
import { ok, serve } from "../support/server.mjs";
import { sqlite, startWorker } from "./harness.mjs";

const SOURCE = `
  import { RecoveryQueue } from "resilient-fetch/queue";
  import { drainOnAlarm, durableObjectStore } from "resilient-fetch/workers";
  export class Outbox {
    constructor(state) {
      this.state = state;
      const slow = (name, value) => () => (name === env.SLOW ? sleep(1300).then(() => value) : value);
      const [owner, headers] = [slow("owner", "ann"), slow("headers", { authorization: "ann" })];
      this.queue = new RecoveryQueue({ client: new ResilientFetch(), store: durableObjectStore(state), owner, headers });
    }
    async fetch(request) {
      return Response.json(await this.queue.add(await request.text(), { method: "POST", body: "room 1" }));
    }
    alarm() { return drainOnAlarm(this.state, this.queue); }
  }
  export default { fetch: (request) => env.OUTBOX.getByName("a").fetch(request) };`;

async function assertSentOnce(origin) {
  for (let tries = 0; tries < 300 && origin.calls.length === 0; tries++) await sleep(100);
  assert.equal(origin.calls.length, 1);
}

test("a job is sent", { concurrency: true }, async (t) => {
  const inObject = (SLOW) =>
    t.test(`from a Durable Object whose ${SLOW} takes 1.3 s`, async (subtest) => {
      const origin = await serve(subtest, ok);
      const options = { durableObjects: { OUTBOX: sqlite("Outbox") }, bindings: { SLOW } };
      const { url } = await startWorker(subtest, SOURCE, options);
      assert.equal((await (await fetch(url, { method: "POST", body: origin.url })).json()).state, "pending");
      await assertSentOnce(origin);
    });
  const inNode = (method) =>
    t.test(`by ${method} in Node, with an owner that takes 1.3 s`, async (subtest) => {
      const origin = await serve(subtest, ok);
      const { queue } = openQueue(subtest, { owner: () => sleep(1300, "ann", { ref: false }) });
      await queue.add(origin.url, post("a"));
      void queue[method]();
      await assertSentOnce(origin);
    });
  await Promise.all([inObject("owner"), inObject("headers"), inNode("drain"), inNode("start")]);
});
