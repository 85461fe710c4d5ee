import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryStore } from "resilient-fetch/queue";
import { until } from "../support/expect.mjs";
import { openQueue, post } from "./setup.mjs";

const SEEDS = Number(process.env.SEEDS ?? 8);

/** Three tabs add, send, cancel, retry and restart at random, over a store and a network that lag. */
async function race(t, seed) {
  let state = seed * 7919;
  const random = (below) => (state = (state * 48_271) % 2_147_483_647) % below;
  const lag = async () => {
    for (let turns = random(4); turns > 0; turns--) await new Promise(setImmediate);
  };
  const lagging =
    (operation) =>
    async (...args) => {
      await lag();
      const result = await operation(...args);
      await lag();
      return result;
    };
  const applied = [];
  const fetch = lagging((url, { method, headers, signal }) => {
    signal.throwIfAborted();
    const id = method ? headers["idempotency-key"] : url.split("/").pop();
    if (!method) return new Response(null, { status: applied.includes(id) ? 200 : 404 });
    const [status, applies] = [
      [200, true],
      [200, true],
      [500, true],
      [500, false],
      [429, false],
      [400, false],
    ][random(6)];
    if (applies) applied.push(id);
    return new Response(null, { status });
  });
  const store = Object.fromEntries(Object.entries(memoryStore()).map(([name, method]) => [name, lagging(method)]));
  const tabs = [0, 1, 2].map(() => openQueue(t, { store, client: { fetch, maxAttempts: 2, retryBudget: false } }));
  const views = tabs.map(({ queue }) => {
    const view = {};
    queue.subscribe((status) => (view[status.jobId] = status.state));
    queue.start();
    return view;
  });

  const calls = [];
  for (let index = 0; index < 30; index++) {
    const [{ queue }, other] = [tabs[random(3)], `${random(index + 1)}`];
    const init = post(`${index}`, { lookup: "/{jobId}", settleMs: 0, slot: index % 3 ? undefined : "slot" });
    if (init.slot || random(2)) await queue.add("http://127.0.0.1/", init);
    else calls.push(queue.send("http://127.0.0.1/", init));
    const meddle = [
      () => queue.cancel(other),
      () => queue.retry(other).catch(({ code }) => assert.match(code, /unsafe_to_repeat|superseded/)),
      () => queue.stop().then(queue.start),
      queue.drain,
      queue.list,
    ][random(8)];
    calls.push(meddle?.());
    await lag();
  }
  await Promise.all(calls);
  // Only the subscriptions are watched, since `list` would repair a view that had gone stale.
  await until(() => views.every((view) => Object.values(view).filter((seen) => seen !== "pending").length === 30));
  await until(async () =>
    (await tabs[0].queue.list()).every((job) =>
      views.every((view) => view[job.jobId] === job.state && job.state !== "pending"),
    ),
  );
  await Promise.all(tabs.map(({ queue }) => queue.stop()));
  return { applied, states: views[0], errors: tabs.flatMap(({ errors }) => errors) };
}

test("tabs that race over a slow store agree on every job, and tell the truth about it", async (t) => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { applied, states, errors } = await race(t, seed);
    const where = `seed ${seed}: ${JSON.stringify({ applied, states })}`;
    assert.deepEqual([applied.length, errors], [new Set(applied).size, []], where);
    for (const [id, state] of Object.entries(states)) {
      if (state !== "unknown") assert.equal(applied.includes(id), state === "succeeded", `job ${id}, ${where}`);
    }
    const inSlot = applied.filter((id) => id % 3 === 0);
    assert.deepEqual(
      inSlot,
      inSlot.toSorted((a, b) => a - b),
      where,
    );
  }
});

test("a retry that is overtaken by a newer job of its slot never goes after that job", async (t) => {
  const url = "http://127.0.0.1/";
  const [store, applied] = [memoryStore(), []];
  const fetch = async (_, { headers }) => (applied.push(headers["idempotency-key"]), new Response());
  await openQueue(t, { store, client: { fetch: async () => new Response(null, { status: 400 }) } }).queue.send(
    url,
    post("old", { slot: "draft" }),
  );
  // The newer job comes just after the retry has looked at the slot, and the retry goes on once it is stored.
  let adding;
  const list = async (slot) => {
    const listing = await store.list(slot);
    if (slot && !adding) {
      adding = queue.send(url, post("new", { slot: "draft" }));
      for (let turns = 0; turns < 50; turns++) await new Promise(setImmediate);
    } else if (slot && listing.length > 1) {
      await retrying;
    }
    return listing;
  };
  const { queue } = openQueue(t, { store: { ...store, list }, client: { fetch } });
  const retrying = queue.retry("old").catch(({ code }) => assert.equal(code, "superseded"));
  await retrying;
  await adding;
  await until(async () => (await queue.drain()).pending === 0);
  assert.equal(applied.at(-1), "new");
});
