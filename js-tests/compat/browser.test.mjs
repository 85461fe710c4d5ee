// What tabs of different versions share: the database, the locks and the channel.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { openPage } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { until } from "../support/expect.mjs";
import { hang } from "../support/server.mjs";
import { assertPinned } from "./pinned.mjs";

const browser = await launchChromium({ after });

const SOURCE = `
  import { ResilientFetch } from "resilient-fetch";
  import { indexedDbStore, RecoveryQueue } from "resilient-fetch/queue";
  import { addAll, fingerprintsIn } from "../compat/requests.mjs";

  const store = indexedDbStore("hộp thư/1");
  const queue = new RecoveryQueue({ client: new ResilientFetch(), store, owner: () => "Hà" });
  const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  Object.assign(globalThis, { store, queue, addAll, fingerprintsIn, result });`;
const CHANNEL = "resilient-fetch/h%E1%BB%99p%20th%C6%B0%2F1/";

const open = async (t) => openPage(t, browser, SOURCE, { api: hang });
const job = { method: "POST", body: "room 1", jobId: "a", slot: "ghế" };

test("fingerprints in Chromium", async (t) => {
  const { page } = await open(t);
  const fingerprints = await page.evaluate(async () => (await addAll(queue), fingerprintsIn(await store.list())));
  assertPinned("queue-fingerprints", fingerprints);
});

test("the layout of the database", async (t) => {
  const { page } = await open(t);
  const layout = await page.evaluate(async (init) => {
    await queue.add("/api", init);
    const database = await result(indexedDB.open("hộp thư/1"));
    const describe = async (name) => {
      const table = database.transaction(name).objectStore(name);
      const indexes = Array.from(table.indexNames, (index) => {
        const { keyPath, unique, multiEntry } = table.index(index);
        return { name: index, keyPath, unique, multiEntry };
      });
      const [keys, values] = await Promise.all([result(table.getAllKeys()), result(table.getAll())]);
      const rows = values.map((row) =>
        row instanceof Uint8Array ? { Uint8Array: [...row] } : { ...row, record: typeof row.record },
      );
      return { name, keyPath: table.keyPath, autoIncrement: table.autoIncrement, indexes, keys, rows };
    };
    const stores = await Promise.all(Array.from(database.objectStoreNames, describe));
    return { databases: await indexedDB.databases(), stores };
  }, job);
  assertPinned("indexed-db", layout);
});

test("a job in mid-send holds its lock, and a job joins its slot only under the slot's lock", async (t) => {
  const { page, apiCalls } = await open(t);
  const locks = async (kind) =>
    (await page.evaluate(() => navigator.locks.query()))[kind].map(({ name, mode }) => `${mode} ${name}`);
  await page.evaluate(
    (name) =>
      new Promise((held) =>
        navigator.locks.request(name, () => new Promise((end) => held(void (window.unlock = end)))),
      ),
    `${CHANNEL}slot["Hà","ghế"]`,
  );
  await page.evaluate((init) => void queue.send("/api", init), job);
  await until(async () => (await locks("pending")).length);
  assert.deepEqual(await locks("pending"), [`shared ${CHANNEL}slot["Hà","ghế"]`]);
  assert.deepEqual(await page.evaluate(() => store.list()), []);

  await page.evaluate(() => unlock());
  await until(() => apiCalls().length);
  await until(async () => (await locks("held")).length === 1);
  assert.deepEqual(await locks("held"), [`exclusive ${CHANNEL}["Hà","a"]`]);
});

test("a change is announced as its key and a sender, and such a message is acted on", async (t) => {
  const { page } = await open(t);
  const message = await page.evaluate(
    async ([name, init]) => {
      window.channel = new BroadcastChannel(name);
      const heard = new Promise((resolve) => channel.addEventListener("message", ({ data }) => resolve(data)));
      queue.subscribe(({ jobId }) => (window.latest = jobId));
      await queue.add("/api", init);
      return heard;
    },
    [CHANNEL, job],
  );
  assert.deepEqual([message.length, message[0], typeof message[1]], [2, '["Hà","a"]', "string"]);

  await page.evaluate(async () => {
    const record = { ...JSON.parse(await store.get('["Hà","a"]')), jobId: "b", slot: undefined };
    await store.swap('["Hà","b"]', undefined, { record: JSON.stringify(record), body: await store.body('["Hà","a"]') });
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel takes no origin
    channel.postMessage(['["Hà","b"]', "another tab"]);
  });
  await until(() => page.evaluate(() => window.latest === "b"));
});
