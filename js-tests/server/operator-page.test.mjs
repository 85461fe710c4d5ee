// `admin(ledger).page`, in Chromium and by bare requests.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import { admin, memoryLedger } from "resilient-fetch/server";
import { assertAccessible, watchedPage } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { reply, serve } from "../support/server.mjs";
import { fails, gate, shown, userOf } from "./conformance.mjs";
import { listen } from "./setup.mjs";

const browser = await launchChromium({ after });
const HOSTILE = `"><img src=x onerror=alert(1)></code></textarea>'&amp;`;

/** A page over a ledger that has a job in doubt for each label. */
async function start(t, labels, authorize = () => true) {
  const [ledger, errors] = [memoryLedger(), []];
  const [user, tools] = [userOf(ledger), admin(ledger, { onError: (error) => errors.push(error.message) })];
  for (const [key, label] of Object.entries(labels)) await user.post(key, fails, { label, path: "/api/payments" });
  const origin = await listen(
    t,
    getRequestListener((request) => tools.page(request, { authorize })),
  );
  return { user, tools, errors, url: `${origin}/any/where?team=7` };
}

const form = (fields, headers) => ({ method: "POST", body: new URLSearchParams(fields), headers, redirect: "manual" });

test("an operator settles jobs by keyboard, with no script", async (t) => {
  const { user, url } = await start(t, { a: { guest: "Hà" } });
  const page = await watchedPage(t, browser, { javaScriptEnabled: false });
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.goto(url);
  assert.match(await page.locator("li").innerText(), /POST \/api\/payments\s+Started\s+\d+ seconds? ago[^]*guest: Hà/);
  await press("Tab", "Tab", "Tab", "Enter", "Tab", "Space", "Tab");
  await page.keyboard.type('{"paid":100}');
  // Without the confirmation, the browser stays and points at it.
  await press("Tab", "Tab", "Enter");
  assert.equal((await user.status("a")).status, 502);
  await press("Space", "Tab", "Enter");
  await page.getByText("Settled as done").waitFor();
  assert.deepEqual(await shown(user.status("a")), [200, "succeeded", '{"paid":100}']);
  assert.equal(page.url(), `${url}&done=succeeded`);

  await user.post("b", fails);
  await page.reload();
  await press("Tab", "Tab", "Tab", "Enter", "Tab", "ArrowDown", "Tab", "Space", "Enter");
  await page.getByText("Settled as not done").waitFor();
  await page.getByText("No job is in doubt").waitFor();
  assert.equal((await user.status("b")).status, 404);
});

for (const colorScheme of ["light", "dark"]) {
  test(`at 360 px in the ${colorScheme} theme it fits and is accessible, and a label is only text`, async (t) => {
    const { user, url } = await start(t, { [HOSTILE]: HOSTILE, ["k".repeat(255)]: { note: "x".repeat(900) } });
    await user.once("email", fails, { label: ["welcome", 7] });
    const page = await watchedPage(t, browser, { colorScheme, viewport: { width: 360, height: 740 } });
    await page.goto(url);
    await page.getByText("Settle this job").first().click();
    assert.deepEqual(
      [await page.getByText(HOSTILE, { exact: true }).count(), await page.locator("img").count()],
      [2, 0],
    );
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    const red = await page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
    assert.equal(red < 128, colorScheme === "dark");
    await assertAccessible(page);
  });
}

test("it pages through many jobs, and shows running ones without a form", async (t) => {
  const { user, url } = await start(
    t,
    Object.fromEntries(Array.from({ length: 53 }, (_, index) => [`job-${index}`, index])),
  );
  const [page, held] = [await watchedPage(t, browser), gate()];
  await page.goto(url);
  await page.getByText("Newer jobs").click();
  await page.waitForURL(/cursor/);
  assert.deepEqual([await page.locator("li").count(), await page.getByText("Newer jobs").count()], [3, 0]);
  void user.post("slow", held.work);
  await held.started;
  await page.getByRole("link", { name: "Running" }).click();
  await page.getByText("slow").waitFor();
  assert.deepEqual([await page.locator("li").count(), await page.locator("form").count()], [1, 0]);
  held.go();
});

test("anything but true from authorize is a 403, and authorize is required", async (t) => {
  for (const authorize of [() => false, () => "yes", async () => 1, fails]) {
    const { url, tools } = await start(t, { a: "private" }, authorize);
    const [{ id }] = (await tools.list()).jobs;
    for (const init of [{}, form({ id, verdict: "failed", confirmed: "on" })]) {
      const [status, , text] = await shown(fetch(url, init));
      assert.deepEqual([status, text.includes("private"), (await tools.list()).jobs.length], [403, false, 1]);
    }
  }
  await assert.rejects(admin(memoryLedger()).page(new Request("http://127.0.0.1/"), {}), /"authorize"/);
});

test("a form from another site, or one that is not whole, settles nothing, and a job is settled once", async (t) => {
  const { url, tools } = await start(t, { a: 1 });
  const fields = { id: (await tools.list()).jobs[0].id, verdict: "succeeded", confirmed: "on" };
  const inputs = Object.entries(fields).map(([name, value]) => `<input name="${name}" value="${value}">`);
  const html = `<form method="post" action="${url}">${inputs.join("")}<button>Go</button></form>`;
  const page = await watchedPage(t, browser);
  await page.goto((await serve(t, reply(200, html, { "content-type": "text/html" }))).url);
  await page.getByRole("button").click();
  await page.getByText("another site").waitFor();
  for (const [init, status] of [
    [form(fields, { origin: "https://other.test" }), 403],
    [form(fields, { origin: "null" }), 403],
    [form({ id: fields.id, verdict: "failed" }), 400],
    [form({ ...fields, verdict: "maybe" }), 400],
    [form({ ...fields, answer: "{paid" }), 400],
    [{ method: "DELETE" }, 405],
  ]) {
    assert.deepEqual([(await fetch(url, init)).status, (await tools.list()).jobs.length], [status, 1]);
  }
  assert.equal((await fetch(`${url}&cursor=junk`)).status, 400);
  const both = await Promise.all([1, 2].map(() => fetch(url, form(fields, { origin: new URL(url).origin }))));
  const notices = both.map(({ headers }) => headers.get("location"));
  assert.deepEqual(notices.toSorted(), ["?team=7&done=succeeded", "?team=7&done=unchanged"]);
});
