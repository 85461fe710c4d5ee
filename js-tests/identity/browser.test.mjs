import assert from "node:assert/strict";
import { after, test } from "node:test";
import { openPage, shows } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { assertHas } from "../support/expect.mjs";
import { after as delayed, ok, reply, withLookup } from "../support/server.mjs";
import { only } from "./setup.mjs";

const browser = await launchChromium({ after });

const SOURCE = `
  import { ResilientFetch } from "resilient-fetch";
  import "resilient-fetch/element";
  const renew = async (body) => {
    const response = await fetch("/token", { method: "POST", body });
    if (!response.ok) throw new Error("signed out");
    return response.text();
  };
  window.ResilientFetch = ResilientFetch;
  window.logins = {
    localStorage: {
      owner: () => "ann",
      headers: () => ({ authorization: "Bearer " + (localStorage.token ?? 0) }),
      refresh: async () => (localStorage.token = await renew(localStorage.token ?? "0")),
    },
    cookie: { refresh: () => renew() },
  };`;

/** Each token buys the next one, once. The first 401s are held until `together` calls have met one. */
function rotatingTokens(together) {
  const api = { token: 0, expired: 0, refreshes: 0, booked: [] };
  let refused = [];
  api.handle = (call, response) => {
    const token = Number(/\d+/.exec(call.headers.authorization ?? call.headers.cookie ?? "0"));
    if (call.url === "/token") {
      api.refreshes++;
      if (Number(`${call.body}` || token) !== api.token) return reply(400)(call, response);
      api.token++;
      return delayed(100, reply(200, `${api.token}`, { "set-cookie": `token=${api.token}` }))(call, response);
    }
    if (token > api.expired) {
      api.booked.push(call.headers["idempotency-key"]);
      return ok(call, response);
    }
    if (refused.push(response) < together) return;
    for (const held of refused) reply(401)(call, held);
    refused = [];
  };
  return api;
}

async function openTabs(t, count, api) {
  const context = await browser.newContext();
  const { page } = await openPage(t, context, SOURCE, { api });
  const tabs = [page];
  while (tabs.length < count) {
    tabs.push(await context.newPage());
    await tabs.at(-1).goto(page.url());
  }
  t.after(() => context.close());
  return tabs;
}

const book = (tab) => tab.evaluate(async () => (await window.client.send("/book", { method: "POST" })).state);

for (const kept of ["localStorage", "cookie"]) {
  test(`three tabs with a token in ${kept} refresh once for each of five expiries`, async (t) => {
    const api = rotatingTokens(6);
    const tabs = await openTabs(t, 3, api.handle);
    for (const tab of tabs) await tab.evaluate(`void (window.client = new ResilientFetch(logins.${kept}))`);
    for (let expiry = 1; expiry <= 5; expiry++) {
      const states = await Promise.all([...tabs, ...tabs].map(book));
      assert.deepEqual([states, api.refreshes], [Array(6).fill("succeeded"), expiry]);
      api.expired = api.token;
      await tabs[0].waitForFunction(async () => (await navigator.locks.query()).held.length === 0);
    }
    assert.deepEqual([api.booked.length, new Set(api.booked).size], [30, 30]);
  });
}

test("a tab that closes in its refresh leaves the refresh to another", async (t) => {
  const api = rotatingTokens(1);
  const [closing, staying] = await openTabs(t, 2, api.handle);
  await closing.evaluate(() => {
    const { promise, resolve } = Promise.withResolvers();
    const refresh = () => new Promise(() => resolve());
    void new window.ResilientFetch({ ...window.logins.localStorage, refresh }).send("/book");
    return promise;
  });
  await staying.evaluate("void (window.client = new ResilientFetch(logins.localStorage))");
  const booked = book(staying);
  await staying.waitForFunction(async () => (await navigator.locks.query()).pending.length > 0);
  await closing.close();
  assert.deepEqual([await booked, api.refreshes], ["succeeded", 1]);
});

test("in a browser a new token is the same caller, and a new owner is another", async (t) => {
  const { page, apiCalls } = await openPage(t, browser, SOURCE, { api: ok });
  await page.evaluate(async () => {
    let user;
    const { send } = new window.ResilientFetch({ owner: () => user });
    const sendAs = (authorization) => send("/book", { method: "POST", jobId: "a", headers: { authorization } });
    await sendAs("old");
    await sendAs("new");
    user = "bob";
    await sendAs("bob");
  });
  assert.deepEqual(
    apiCalls().map(({ headers }) => headers.authorization),
    ["old", "bob"],
  );
});

test("a browser hides a look-up's 303, so it tells nothing", async (t) => {
  const api = withLookup([reply(502)], [reply(303, "", { location: "/result" })]);
  const { page, apiCalls } = await openPage(t, browser, SOURCE, { api });
  const init = { method: "POST", jobId: "a", lookup: "/by-ref/{jobId}", settleMs: 0, deadlineMs: 1000 };
  assertHas(await page.evaluate((given) => new window.ResilientFetch().send("/book", given), init), {
    state: "unknown",
  });
  assert.deepEqual([...new Set(apiCalls().map(({ url }) => url))], ["/book", "/by-ref/a"]);
});

test("the element offers Sign in for an unknown whose look-up got a 401, and the job is then found", async (t) => {
  const api = withLookup([reply(502)], [only("new", ok)]);
  const body = "<resilient-status></resilient-status>";
  const { page, apiCalls } = await openPage(t, browser, SOURCE, { api, body });
  await page.evaluate(() => {
    let token = "old";
    const headers = () => ({ authorization: `Bearer ${token}` });
    const client = new window.ResilientFetch({ owner: null, headers, lookup: "/by-ref/{jobId}" });
    const element = document.querySelector("resilient-status");
    element.job = client.job("a");
    element.addEventListener("resilient-next", ({ detail }) => {
      if (detail.next === "sign_in") token = "new";
      void client.check("a");
    });
    return client.send("/book", { method: "POST", jobId: "a" });
  });
  await shows(page, "We couldn't confirm your request.");
  await page.locator("[part~=unknown]").getByRole("button", { name: "Sign in" }).click();
  await shows(page, "Your request went through.");
  assert.equal(apiCalls().filter(({ method }) => method === "POST").length, 1);
});
