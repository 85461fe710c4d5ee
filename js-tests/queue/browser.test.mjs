import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchChromium } from "../support/browser.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { hang, ok, reply, withLookup } from "../support/server.mjs";
import { serveSite } from "./site.mjs";
import { peerCases, storeCases } from "./store-conformance.mjs";

const browser = await launchChromium();
after(() => browser.close());

/** Tabs that share one origin's storage. Each has a `queue`, and in `seen` the statuses that it was told of. */
async function openTabs(t, count, api, { options = "{}", worker, quota } = {}) {
  const main = `globalThis.queue = openQueue(${options}); globalThis.seen = {};
    queue.subscribe((status) => (seen[status.jobId] = status));`;
  const site = await serveSite(t, api, { main, worker });
  const context = await browser.newContext();
  t.after(() => context.close());
  const tabs = [];
  let session;
  async function setQuota(quotaSize) {
    session ??= await context.newCDPSession(tabs[0]);
    await session.send("Storage.overrideQuotaForOrigin", { origin: site.url, quotaSize });
  }
  while (tabs.length < count) {
    tabs.push(await context.newPage());
    // Before the database opens: Chromium trusts its last reading of the free space for 30 s.
    if (quota) await setQuota(quota);
    await tabs.at(-1).goto(site.url);
  }
  return { ...site, context, tabs, setQuota };
}

const sees = (tab, jobId, field, value) =>
  tab.waitForFunction(([id, name, wanted]) => seen[id]?.[name] === wanted, [jobId, field, value], { polling: 20 });

test("the IndexedDB store conforms", async (t) => {
  const { tabs } = await openTabs(t, 1, ok);
  const results = await tabs[0].evaluate(() => checkStore(indexedDbStore));
  assert.deepEqual(
    results.filter(({ error }) => error),
    [],
  );
  assert.equal(results.length, Object.keys({ ...storeCases, ...peerCases }).length);
});

test("three tabs draining together send each job once, and all see every job end", async (t) => {
  const options = `{ headers: () => ({ "x-tab": globalThis.tab }) }`;
  const { tabs, apiCalls } = await openTabs(t, 3, (...exchange) => setTimeout(ok, 20, ...exchange), { options });
  const ids = Array.from({ length: 100 }, (_, index) => `job-${index}`);
  await tabs[0].evaluate((all) => Promise.all(all.map((id) => queue.add("/api", post(id)))), ids);
  await Promise.all(tabs.map((tab, index) => tab.evaluate((name) => ((globalThis.tab = name), queue.start()), index)));
  const allEnded = (all) => all.every((id) => seen[id]?.state === "succeeded");
  await Promise.all(tabs.map((tab) => tab.waitForFunction(allEnded, ids, { polling: 50, timeout: 120_000 })));
  assert.deepEqual(
    apiCalls()
      .map(({ body }) => `${body}`)
      .toSorted(),
    ids.toSorted(),
  );
  assert.ok(new Set(apiCalls().map(({ headers }) => headers["x-tab"])).size > 1, "the tabs did not compete");
});

test("when a tab dies in mid-send, another takes over and looks the job up first", async (t) => {
  const { tabs, apiCalls } = await openTabs(t, 2, withLookup([hang], [ok]));
  await tabs[0].evaluate(() => void queue.send("/api", post("a", { lookup: "/api/{jobId}" })));
  await sees(tabs[1], "a", "phase", "sending");
  await until(() => apiCalls().length);
  await tabs[1].evaluate(() => queue.start());
  await until(() => tabs[1].evaluate(async () => (await navigator.locks.query()).pending.length));
  assert.equal(apiCalls().length, 1);
  await tabs[0].close();
  await until(() => apiCalls().length === 2);
  await sees(tabs[1], "a", "state", "succeeded");
  assert.deepEqual(
    apiCalls().map(({ method, url }) => `${method} ${url}`),
    ["POST /api", "GET /api/a"],
  );
});

test("nothing is sent offline, nor under another login when the network returns", async (t) => {
  const options = `{ owner: () => localStorage.user, headers: () => ({ authorization: localStorage.user }) }`;
  const { tabs, context, apiCalls } = await openTabs(t, 1, ok, { options });
  const [tab] = tabs;
  const sendAs = (user) => tab.evaluate((name) => ((localStorage.user = name), queue.send("/api", post(name))), user);
  await context.setOffline(true);
  await tab.waitForFunction(() => !navigator.onLine);
  await tab.evaluate(() => queue.start());
  for (const user of ["ann", "bo"]) assertHas(await sendAs(user), { state: "pending", phase: "offline", attempts: 0 });
  await context.setOffline(false);
  await sees(tab, "bo", "state", "succeeded");
  assert.equal(apiCalls().length, 1);
  await tab.evaluate(() => (localStorage.user = "ann"));
  await sees(tab, "ann", "state", "succeeded");
  assert.deepEqual(
    apiCalls().map(({ body, headers }) => `${body} as ${headers.authorization}`),
    ["bo as bo", "ann as ann"],
  );
});

test("the network's return cuts a backoff short", async (t) => {
  const options = "{ backoff: { baseMs: 300_000 } }";
  const { tabs, context } = await openTabs(t, 1, withLookup([reply(429), ok]), { options });
  await tabs[0].evaluate(() => (queue.start(), queue.send("/api", post("a", { maxAttempts: 1 }))));
  await context.setOffline(true);
  await sees(tabs[0], "a", "phase", "offline");
  await context.setOffline(false);
  await sees(tabs[0], "a", "state", "succeeded");
});

test("a service worker drains what a page added, and the page sees it", async (t) => {
  const worker = `const queue = openQueue({ headers: () => ({ "x-from": "worker" }) });
    addEventListener("message", (event) => event.waitUntil(queue.drain()));`;
  const { tabs, apiCalls } = await openTabs(t, 1, ok, { worker });
  await tabs[0].evaluate(async () => {
    await queue.add("/api", post("a", { body: new Blob([new Uint8Array([0, 255])]) }));
    await navigator.serviceWorker.register("/worker.js");
    (await navigator.serviceWorker.ready).active.postMessage("drain", []);
  });
  await sees(tabs[0], "a", "state", "succeeded");
  assert.deepEqual(
    apiCalls().map(({ headers, body }) => [headers["x-from"], [...body]]),
    [["worker", [0, 255]]],
  );
});

test("when storage is full, add rejects with the cause and the stored jobs still go", async (t) => {
  const { tabs, setQuota, apiCalls } = await openTabs(t, 1, ok, { quota: 1_000_000 });
  const error = await tabs[0].evaluate(async () => {
    await queue.add("/api", post("small"));
    const noise = Array.from({ length: 64 }, () => crypto.getRandomValues(new Uint8Array(65_536)));
    const adding = queue.add("/api", post("large", { body: new Blob(noise) }));
    return adding.catch(({ code, cause }) => ({ code, cause: cause.name }));
  });
  assert.deepEqual(error, { code: "storage", cause: "QuotaExceededError" });
  // Chromium at times goes on counting the 4 MiB that it refused, and then refuses the note that must precede a send.
  await setQuota(1_000_000 + 2 ** 22);
  await tabs[0].evaluate(() => queue.drain());
  assert.deepEqual(
    apiCalls().map(({ body }) => `${body}`),
    ["small"],
  );
});

test("the store opens again after its database is deleted", async (t) => {
  const { tabs } = await openTabs(t, 1, ok);
  const ids = await tabs[0].evaluate(async () => {
    await queue.add("/api", post("before"));
    await new Promise((resolve) => indexedDB.deleteDatabase("outbox").addEventListener("success", resolve));
    await queue.add("/api", post("after"));
    return (await queue.list()).map(({ jobId }) => jobId);
  });
  assert.deepEqual(ids, ["after"]);
});
