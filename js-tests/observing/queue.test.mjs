import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { until } from "../support/expect.mjs";
import { ok, reply, serve } from "../support/server.mjs";

test("a queue's requests are observed, and so are the errors of its callbacks", async (t) => {
  const [server, seen] = [await serve(t, ok, reply(400)), []];
  const fail = () => assert.fail();
  const client = new ResilientFetch({ onStatus: fail, onAttempt: fail, observers: [(event) => seen.push(event)] });
  const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null, onSuccess: fail, onGiveUp: fail });
  t.after(() => queue.stop());
  queue.subscribe(fail);
  for (const jobId of ["a", "b"]) await queue.send(server.url, { method: "POST", jobId });
  const callbacks = () => new Set(seen.map(({ callback }) => callback).filter(Boolean));
  await until(() => callbacks().size === 5);
  assert.deepEqual(callbacks(), new Set(["onStatus", "onAttempt", "onSuccess", "onGiveUp", "subscribe"]));
  assert.deepEqual(
    seen.filter(({ type }) => type === "answer").map(({ jobId, httpStatus }) => `${jobId} ${httpStatus}`),
    ["a 200", "b 400"],
  );
});
