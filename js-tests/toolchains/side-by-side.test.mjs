// During a deploy the released version and this one run at once, on the same data.

import assert from "node:assert/strict";
import { test } from "node:test";
import { releasedRoot } from "../../scripts/build-released.mjs";
import { launchChromium } from "../support/browser.mjs";
import { bundle, testRoot } from "../support/bundle.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { after, hang, ok, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";
import { startWorkerd } from "../support/workerd.mjs";
import { edgeWorker, sqlite } from "../workers/harness.mjs";

const ROOTS = { released: releasedRoot, current: testRoot };
const BOTH_WAYS = [
  ["released", "current"],
  ["current", "released"],
];

const PAGE = `
  import { ResilientFetch } from "resilient-fetch";
  import { indexedDbStore, RecoveryQueue } from "resilient-fetch/queue";

  window.errors = [];
  window.seen = {};
  window.queue = new RecoveryQueue({
    client: new ResilientFetch({ backoff: { baseMs: 20, maxMs: 100 } }),
    store: indexedDbStore("hộp thư"),
    owner: () => "Hà",
    headers: () => ({ "x-version": location.pathname.slice(1) }),
    onError: (error) => errors.push(error.message),
  });
  queue.subscribe((status) => (seen[status.jobId] = status));
  window.post = (jobId, init) => ({ method: "POST", body: jobId, jobId, ...init });`;

/** A tab of each version, opened in this order, on one origin's storage. */
async function openTabs(t, versions, api) {
  const pages = {};
  for (const [version, from] of Object.entries(ROOTS)) {
    const html = `<!doctype html><script type="module" src="/${version}.js"></script>`;
    pages[`/${version}`] = reply(200, html, { "content-type": "text/html" });
    pages[`/${version}.js`] = reply(200, await bundle(PAGE, { from }), { "content-type": "text/javascript" });
  }
  const site = await serve(t, (call, response) => {
    // A browser resends on its own when a reused connection drops.
    response.setHeader("connection", "close");
    (call.url.startsWith("/api") ? api : (pages[call.url] ?? reply(404)))(call, response);
  });
  const context = await (await launchChromium(t)).newContext();
  const tabs = [];
  for (const version of versions) {
    tabs.push(await context.newPage());
    await tabs.at(-1).goto(`${site.url}/${version}`);
    await tabs.at(-1).evaluate(() => queue.list());
  }
  return { tabs, apiCalls: () => site.calls.filter(({ url }) => url.startsWith("/api")) };
}

const inEach = (tabs, ...evaluation) => Promise.all(tabs.map((tab) => tab.evaluate(...evaluation)));
const sees = (tab, jobId, state) => until(() => tab.evaluate(([id, s]) => seen[id]?.state === s, [jobId, state]));

test("two tabs drain one queue together, and send each job once", async (t) => {
  const { tabs, apiCalls } = await openTabs(t, BOTH_WAYS[0], after(20, ok));
  const ids = Array.from({ length: 80 }, (_, index) => `job-${index}`);
  const add = (some) => Promise.all(some.map((id) => queue.add("/api", post(id))));
  // Each adds some of its own, and both add the twenty in the middle.
  await Promise.all([tabs[0].evaluate(add, ids.slice(0, 50)), tabs[1].evaluate(add, ids.slice(30))]);
  await inEach(tabs, () => queue.start());
  const allEnded = (all) => all.every((id) => seen[id]?.state === "succeeded");
  await Promise.all(tabs.map((tab) => tab.waitForFunction(allEnded, ids, { polling: 50, timeout: 120_000 })));
  assert.deepEqual(
    apiCalls()
      .map(({ body }) => `${body}`)
      .toSorted(),
    ids.toSorted(),
  );
  assert.equal(new Set(apiCalls().map(({ headers }) => headers["x-version"])).size, 2, "the tabs did not compete");
  assert.deepEqual(await inEach(tabs, () => errors), [[], []]);
});

for (const [first, second] of BOTH_WAYS) {
  test(`a ${second} tab reads, matches, supersedes and sends what a ${first} tab stored`, async (t) => {
    const answers = { "/api/refused": reply(400), "/api/lost": reset };
    const { tabs, apiCalls } = await openTabs(t, [first, second], (call, response) =>
      (answers[call.url] ?? ok)(call, response),
    );
    const addForm = (bytes) => {
      const body = new FormData();
      body.append("ảnh", new Blob([new Uint8Array(bytes)]));
      return queue.add("/api/phòng", post("form", { body }));
    };
    await tabs[0].evaluate(async () => {
      for (const id of ["done", "refused", "lost"]) await queue.send(`/api/${id}`, post(id));
      await queue.add("/api/seat", post("older", { slot: "ghế" }));
    });
    await tabs[0].evaluate(addForm, [0, 128, 159, 255]);
    assertHas(await tabs[1].evaluate(addForm, [0, 128, 159, 255]), { state: "pending" });
    assertHas(await tabs[1].evaluate(addForm, [0, 129, 159, 255]), { state: "failed", reason: "key_conflict" });
    await tabs[1].evaluate(async () => (await queue.add("/api/seat", post("newer", { slot: "ghế" })), queue.drain()));

    for (const jobId of ["form", "newer"]) await sees(tabs[0], jobId, "succeeded");
    // The released version's statuses have no `effect`.
    const [mine, theirs] = await inEach(tabs, async () =>
      (await queue.list()).map((job) => ({ effect: "write", ...job })),
    );
    assert.deepEqual(mine, theirs);
    assert.deepEqual(
      mine.map(({ jobId, state }) => `${jobId} ${state}`),
      ["done succeeded", "refused failed", "lost unknown", "older cancelled", "form succeeded", "newer succeeded"],
    );
    assert.equal(apiCalls().length, 5);
    assert.ok(apiCalls().some(({ body }) => body.includes(Buffer.from([0, 128, 159, 255]))));
    assert.deepEqual(await inEach(tabs, () => errors), [[], []]);
  });

  test(`a ${second} tab waits for a ${first} tab's send, and looks it up when that tab dies`, async (t) => {
    const { tabs, apiCalls } = await openTabs(t, [first, second], withLookup([hang], [ok]));
    await tabs[0].evaluate(() => void queue.send("/api", post("a", { lookup: "/api/{jobId}" })));
    await until(() => apiCalls().length);
    await tabs[1].evaluate(() => queue.start());
    await until(() => tabs[1].evaluate(async () => (await navigator.locks.query()).pending.length));
    assert.equal(apiCalls().length, 1);
    await tabs[0].close();
    await sees(tabs[1], "a", "succeeded");
    assert.deepEqual(
      apiCalls().map(({ method, url }) => `${method} ${url}`),
      ["POST /api", "GET /api/a"],
    );
  });
}

const WORKER = `
  const errors = [];
  const onError = (error) => errors.push(String(error));
  const member = new ResilientFetch({ maxAttempts: 1, fleet: fleet(env.FLEET, { breaker: { failures: 1 } }) });
  const routes = {
    async book({ to, key, body }) {
      const request = new Request("https://edge.test/phòng", { method: "POST", body, headers: { "idempotency-key": key } });
      const response = await idempotent(env.LEDGER, request, () => fetch(to, { method: "POST" }), { scope: "Hà", onError });
      return [response.status, await response.text()];
    },
    look: async ({ key }) => (await idempotent.status(env.LEDGER, key, { scope: "Hà", onError })).status,
    send: ({ to, init }) => member.send(to, init),
    async deliver({ id, attempts, call, options }) {
      const steps = [];
      const message = { id, attempts, body: call, ack: () => steps.push("ack"), retry: () => steps.push("retry") };
      await consumeBatch({ queue: "đặt phòng", messages: [message] }, {
        client: new ResilientFetch(options), ledger: env.LEDGER, backoff: { baseMs: 0 }, onError,
        request: (body) => ({ method: "POST", body: "room 1", scope: "Hà", ...body }),
        deadLetter: ({ status }) => steps.push(status.state),
      });
      return steps;
    },
    errors: () => errors,
  };
  export default { async fetch(request) {
    return Response.json(await routes[new URL(request.url).pathname.split("/")[2]](await request.json()));
  } };`;

/** A Worker of each version, both bound to Durable Objects of one. Gives `ask(version, route, input)`. */
async function startWorkers(t, objectsVersion) {
  const bindings = (script) => ({ LEDGER: sqlite("JobLedger", script), FLEET: sqlite("FleetCoordinator", script) });
  const router = `export default { fetch: (request) => env[new URL(request.url).pathname.split("/")[1]].fetch(request) };`;
  const workers = [
    edgeWorker(router, {
      name: "objects",
      from: ROOTS[objectsVersion],
      durableObjects: bindings(),
      serviceBindings: { released: "released", current: "current" },
    }),
    ...Object.entries(ROOTS).map(([name, from]) =>
      edgeWorker(WORKER, { name, from, durableObjects: bindings("objects") }),
    ),
  ];
  const { url } = await startWorkerd(t, await Promise.all(workers));
  return async (version, route, input = {}) =>
    (await fetch(`${url}/${version}/${route}`, { method: "POST", body: JSON.stringify(input) })).json();
}

for (const objectsVersion of Object.keys(ROOTS)) {
  for (const [first, second] of BOTH_WAYS) {
    test(`with ${objectsVersion} Durable Objects, a ${first} Worker and then a ${second} one`, async (t) => {
      const ask = await startWorkers(t, objectsVersion);

      await t.test("run a handler once", async () => {
        let answer;
        const origin = await serve(t, (...exchange) => (answer = () => reply(201, "phòng 1")(...exchange)));
        const booking = { to: origin.url, key: "a", body: "room 1" };
        const running = ask(first, "book", booking);
        await until(() => answer);
        assert.deepEqual([(await ask(second, "book", booking))[0], await ask(second, "look", booking)], [409, 202]);
        answer();
        assert.deepEqual(await running, [201, "phòng 1"]);
        assert.deepEqual(await ask(second, "book", booking), [201, "phòng 1"]);
        assert.equal((await ask(second, "book", { ...booking, body: "room 2" }))[0], 422);
        assert.deepEqual([await ask(second, "look", booking), origin.calls.length], [200, 1]);
      });

      await t.test("free a refused key, and keep a doubtful one", async () => {
        for (const [key, answer, status, sends] of [
          ["refused", reply(400), 200, 2],
          ["doubtful", reply(502), 502, 1],
        ]) {
          const origin = await serve(t, answer, ok);
          await ask(first, "book", { to: origin.url, key });
          assert.deepEqual(
            [(await ask(second, "book", { to: origin.url, key }))[0], origin.calls.length],
            [status, sends],
          );
        }
      });

      await t.test("share a pause and a breaker", async () => {
        const init = { scope: "Hà", headers: { authorization: "Bearer one" } };
        const nothingLeft = { "x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "10m" };
        for (const [answer, reason] of [
          [reply(200, "", nothingLeft), "rate_limited"],
          [reply(500), "circuit_open"],
        ]) {
          const [origin, other] = [await serve(t, answer, reply(429, "", nothingLeft), ok), await serve(t, ok)];
          // A current coordinator tries a used-up allowance once, before it fails calls unsent.
          const isTriedOnce = reason === "rate_limited" && objectsVersion === "current";
          for (const version of isTriedOnce ? [first, second] : [first]) {
            assertHas(await ask(version, "send", { to: origin.url, init }), { attempts: 1 });
            // The news travels with the next question.
            assert.equal((await ask(version, "send", { to: other.url })).history[0].fleetUnreachable, undefined);
          }
          for (const version of [second, first]) {
            assertHas(await ask(version, "send", { to: origin.url, init }), { state: "failed", reason, attempts: 0 });
          }
        }
      });

      await t.test("take a redelivery for the same job", async () => {
        for (const [id, answer, init, steps, sends] of [
          ["applied", ok, {}, ["ack", "ack"], 1],
          ["refused", reply(529), {}, ["retry", "ack"], 2],
          ["lost", reset, {}, ["unknown", "ack", "unknown", "ack"], 1],
          ["idempotent", reset, { effect: "idempotent" }, ["retry", "ack"], 2],
        ]) {
          const origin = await serve(t, answer, ok);
          const call = { url: origin.url, ...init };
          const taken = [await ask(first, "deliver", { id, attempts: 1, call })];
          taken.push(await ask(second, "deliver", { id, attempts: 2, call }));
          const keys = new Set(writesTo(origin).map(({ headers }) => headers["idempotency-key"]));
          assert.deepEqual([taken.flat(), origin.calls.length, keys.size], [steps, sends, 1], id);
        }
      });

      await t.test("resend a doubtful message to the same endpoint with the same pooled key", async () => {
        const [origin, other] = [await serve(t, reset, ok), await serve(t, ok)];
        const delivery = (attempts, weight, keys) => ({
          id: "pooled",
          attempts,
          call: { url: "/book", effect: "idempotent" },
          options: {
            endpoints: [
              { baseUrl: other.url, weight: 1 - weight },
              { baseUrl: origin.url, weight, keys },
            ],
          },
        });
        assert.deepEqual(await ask(first, "deliver", delivery(1, 1, ["sk-one", "sk-two"])), ["retry"]);
        assert.deepEqual(await ask(second, "deliver", delivery(2, 0, ["sk-two", "sk-one"])), ["ack"]);
        assert.deepEqual(
          origin.calls.map(({ headers }) => headers.authorization),
          ["Bearer sk-one", "Bearer sk-one"],
        );
      });

      assert.deepEqual([await ask(first, "errors"), await ask(second, "errors")], [[], []]);
    });
  }
}
