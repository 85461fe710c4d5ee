import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchChromium } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { assertHas } from "../support/expect.mjs";
import { ok, reply, serve } from "../support/server.mjs";

const browser = await launchChromium({ after });
const script = await bundle(`import { ResilientFetch } from "resilient-fetch";
  import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
  window.client = new ResilientFetch();
  window.queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
  window.post = { method: "POST", body: "room 1" };
  window.stickFlag = () => Object.defineProperty(navigator, "onLine", { value: false });`);

async function open(t, api) {
  const files = {
    "/page": reply(200, '<link rel="icon" href="data:,"><script type="module" src="/app.js"></script>', {
      "content-type": "text/html",
      "set-cookie": "session=1",
    }),
    "/app.js": reply(200, script, { "content-type": "text/javascript" }),
  };
  const server = await serve(t, (call, response) => (files[call.url] ?? api)(call, response));
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`${server.url}/page`);
  return { page, calls: () => server.calls.filter(({ url }) => !files[url]) };
}

const linesOf = (calls) => calls.map(({ method, url }) => `${method} ${url}`);

async function goOffline(page) {
  await page.context().setOffline(true);
  await page.waitForFunction(() => !navigator.onLine);
}

test("a read that is redirected to a CDN which allows no extra headers works, even with one attempt", async (t) => {
  const cdn = await serve(t, reply(200, "picture", { "access-control-allow-origin": "*" }));
  const { page } = await open(t, reply(302, "", { location: cdn.url }));
  const read = (init) => page.evaluate(async (given) => (await client.fetch("/picture", given)).text(), init);
  assert.deepEqual([await read({}), await read({ maxAttempts: 1 })], ["picture", "picture"]);
});

test("a click while offline waits, and is sent once when the network returns", async (t) => {
  const { page, calls } = await open(t, ok);
  await goOffline(page);
  const outcome = page.evaluate(() => client.send("/book", { ...post, jobId: "a" }));
  await page.waitForFunction(() => client.job("a").getSnapshot()?.phase === "offline");
  await page.context().setOffline(false);
  assertHas(await outcome, { state: "succeeded", attempts: 1 });
  assert.deepEqual(linesOf(calls().filter(({ method }) => method !== "HEAD")), ["POST /book"]);
});

test("a write that is offline until its deadline has failed, unless it was already in doubt", async (t) => {
  const { page } = await open(t, ok);
  await goOffline(page);
  const send = (init) => page.evaluate((given) => client.send("/book", { ...post, deadlineMs: 1500, ...given }), init);
  assertHas(await send({}), { state: "failed", reason: "network", stoppedBy: "deadline", attempts: 0 });
  assertHas(await send({ jobId: "a", resume: true, effect: "idempotent" }), { state: "unknown", attempts: 0 });
});

test("a flag that is stuck is overruled by any answer to a request without credentials", async (t) => {
  const { page, calls } = await open(t, (call, response) => (call.method === "HEAD" ? reply(500) : ok)(call, response));
  const send = () => (stickFlag(), client.send("/book", { ...post, headers: { authorization: "Bearer a" } }));
  assertHas(await page.evaluate(send), { state: "succeeded", attempts: 1 });
  assert.deepEqual(linesOf(calls()), ["HEAD /", "POST /book"]);
  assertHas(calls()[0].headers, { cookie: undefined, authorization: undefined, "cache-control": "no-cache" });
});

test("another origin's answer counts, whether it is opaque or forbids that", async (t) => {
  const { page } = await open(t, ok);
  const cors = { "access-control-allow-origin": "*" };
  for (const toProbe of [{}, { ...cors, "cross-origin-resource-policy": "same-origin" }]) {
    const api = await serve(t, (call, response) =>
      reply(200, "", call.method === "HEAD" ? toProbe : cors)(call, response),
    );
    const outcome = await page.evaluate(
      (url) => (stickFlag(), client.send(url, { ...post, deadlineMs: 10_000 })),
      api.url,
    );
    assertHas(outcome, { state: "succeeded", attempts: 1 });
  }
});

test("a queue sends under a stuck flag, whether its job was sent or only added", async (t) => {
  for (const enqueue of [
    () => queue.send("/book", { ...post, jobId: "a" }),
    () => queue.add("/book", { ...post, jobId: "a" }).then(() => queue.start()),
  ]) {
    const { page, calls } = await open(t, ok);
    await page.evaluate(() => void stickFlag());
    await page.evaluate(enqueue);
    await page.waitForFunction(() => client.job("a").getSnapshot()?.state === "succeeded");
    assert.deepEqual(linesOf(calls().filter(({ method }) => method !== "HEAD")), ["POST /book"]);
  }
});
