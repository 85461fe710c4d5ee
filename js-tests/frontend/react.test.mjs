// React's development build, under StrictMode. Any warning fails the test.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createElement } from "react";
import { renderToString } from "react-dom/server";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { useJobStatus, useQueue, useSend } from "resilient-fetch/react";
import { recipe } from "../docs/blocks.mjs";
import { launchChromium } from "../support/browser.mjs";
import { until } from "../support/expect.mjs";
import { ok, reply, serve, withLookup } from "../support/server.mjs";
import { openPage, shows } from "./page.mjs";

const browser = await launchChromium({ after });

function mount(t, source, app, api, serverHtml) {
  const tree = `<StrictMode>${app}</StrictMode>`;
  const start = serverHtml ? `hydrateRoot(app, ${tree})` : `createRoot(app); root.render(${tree})`;
  const imports = 'import { StrictMode } from "react"; import { createRoot, hydrateRoot } from "react-dom/client";';
  const body = `<div id="app">${serverHtml ?? ""}</div>`;
  return openPage(t, browser, `${imports}\n${source}\nwindow.root = ${start};`, { body, api });
}

const reads = (page, text) => page.locator("#app").getByText(text, { exact: true }).waitFor();

/** An API whose answers the test gives. */
function manualApi() {
  const open = new Map();
  const answer = async (path, handler) => {
    await until(() => open.has(path));
    handler(undefined, open.get(path));
    open.delete(path);
  };
  return { answer, api: (call, response) => open.set(call.url, response) };
}

const PROBE = `
  import { ResilientFetch } from "resilient-fetch";
  import { useJobStatus, useSend } from "resilient-fetch/react";
  window.logged = [];
  const client = (window.client = new ResilientFetch({ onStatus: ({ state }) => logged.push(state) }));
  function Sending() {
    const { status, outcome, isPending } = (window.sender = useSend(client));
    return <p>{[status?.phase ?? status?.state ?? "idle", outcome?.httpStatus ?? "-", isPending].join(" ")}</p>;
  }
  const Watching = ({ id }) => <p>{useJobStatus(client, id)?.state ?? "none"}</p>;`;

test("on a server the hooks give their empty state, even for a job that its client knows", async (t) => {
  const client = new ResilientFetch();
  await client.send((await serve(t, ok)).url, { jobId: "a" });
  const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
  const App = () => `${useJobStatus(client, "a")} ${useSend(client).isPending} ${useQueue(queue).isLoading}`;
  assert.equal(renderToString(createElement(App)), "undefined false true");
});

test("useJobStatus hydrates while its job is under way, and follows it", async (t) => {
  const { api, answer } = manualApi();
  const source = `${PROBE} client.send("/a", { jobId: "a" });`;
  const { page } = await mount(t, source, '<Watching id="a" />', api, "<p>none</p>");
  await reads(page, "pending");
  await answer("/a", ok);
  await reads(page, "succeeded");
});

test("useSend shows the latest call only, and leaves the client's onStatus in place", async (t) => {
  const { api, answer } = manualApi();
  const { page } = await mount(t, PROBE, "<Sending />", api);
  await reads(page, "idle - false");
  await page.evaluate('window.send = sender.send, window.slow = send("/slow"), void send("/fast")');
  await reads(page, "sending - true");
  await answer("/fast", reply(400));
  await reads(page, "failed 400 false");
  await answer("/slow", ok);
  assert.equal(await page.evaluate("slow.then(({ state }) => state)"), "succeeded");
  await page.evaluate("new Promise((resolve) => setTimeout(resolve, 50))");
  await reads(page, "failed 400 false");
  assert.deepEqual(await page.evaluate("logged"), ["pending", "pending", "failed", "succeeded"]);
  assert.equal(await page.evaluate("send === sender.send"), true);
  await page.evaluate("sender.reset()");
  await reads(page, "idle - false");
});

test("useSend rejects a mistake and goes idle, and unmounting does not abort a write", async (t) => {
  const { api, answer } = manualApi();
  const { page } = await mount(t, PROBE, "<Sending />", api);
  await reads(page, "idle - false");
  await assert.rejects(page.evaluate('sender.send("/a", { jobID: "a" })'), /TypeError.*jobID/);
  await reads(page, "idle - false");
  await page.evaluate('window.sent = sender.send("/a", { method: "POST" }), root.unmount()');
  await answer("/a", ok);
  assert.equal(await page.evaluate("sent.then(({ state }) => state)"), "succeeded");
});

test("the docs' form books once on a double click, and its button settles an unknown", async (t) => {
  const unavailable = reply(503, "", { "retry-after": "3600" });
  const api = withLookup([reply(500)], [unavailable, ok]);
  const { page, apiCalls } = await mount(t, recipe("docs/forms.md", "A form"), "<Booking />", api);
  await page.getByRole("button", { name: "Book" }).evaluate((button) => (button.click(), button.click()));
  await page.getByRole("button", { name: "Check status" }).click();
  await shows(page, "Your booking went through.");
  assert.equal(apiCalls().filter(({ method }) => method === "POST").length, 1);
});

test("the docs' outbox lists stored jobs, follows them, and empties when the owner changes", async (t) => {
  const source = `${recipe("docs/queue.md", "An outbox")}
    import { ResilientFetch } from "resilient-fetch";
    import * as queues from "resilient-fetch/queue";
    window.owner = "first";
    const store = queues.indexedDbStore("outbox");
    window.queue = new queues.RecoveryQueue({ client: new ResilientFetch(), store, owner: () => owner });
    window.add = (action) => queue.add("/api", { method: "POST", action });
    await add("a");`;
  const { page } = await mount(t, source, "<Outbox queue={queue} />", ok);
  const lists = (...texts) => until(async () => `${await page.locator("li").allTextContents()}` === `${texts}`);
  await lists("We saved a and will keep trying.");
  await page.evaluate('add("b").then(queue.start)');
  await lists("A went through.", "B went through.");
  await page.evaluate('owner = "second", queue.resume()');
  await lists();
});

test("useQueue reports a store that cannot be read", async (t) => {
  const source = `import { useQueue } from "resilient-fetch/react";
    const queue = { list: () => Promise.reject(new Error("blocked")), subscribe: () => () => {} };
    const Broken = () => <p>{useQueue(queue).error?.message}</p>;`;
  await reads((await mount(t, source, "<Broken />")).page, "blocked");
});

test("the docs' TanStack Query recipe spends one budget", async (t) => {
  const source = `${recipe("docs/forms.md", "TanStack Query")}
    import { QueryClientProvider } from "@tanstack/react-query";
    window.queryClient = queryClient;`;
  let handler = reply(200, ["12", "14"]);
  const app = "<QueryClientProvider client={queryClient}><Rooms /></QueryClientProvider>";
  const { page, apiCalls } = await mount(t, source, app, (call, response) => handler(call, response));
  await reads(page, "12, 14");
  const before = apiCalls().length;
  handler = reply(503, "", { "retry-after-ms": "20" });
  await page.evaluate("queryClient.refetchQueries()");
  await page.getByText("The service is overloaded. We couldn't load the data.").waitFor();
  assert.equal(apiCalls().length - before, 4);
});

test("the docs' TanStack mutation does not call onSuccess for unknown", async (t) => {
  const source = `${recipe("docs/forms.md", "A mutation")}
    import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
    window.successes = 0;`;
  const app = `<QueryClientProvider client={new QueryClient()}>
    <Book draftId="a" onBooked={() => window.successes++} /></QueryClientProvider>`;
  let lookUp = reply(503, "", { "retry-after": "3600" });
  const api = (call, response) => (call.method === "POST" ? reply(502) : lookUp)(call, response);
  const { page, apiCalls } = await mount(t, source, app, api);
  await page.getByRole("button", { name: "Book" }).click();
  await page.getByText("We couldn't confirm your booking.").waitFor();
  assert.equal(await page.evaluate("successes"), 0);
  lookUp = reply(200, {});
  await page.getByRole("button", { name: "Check status" }).click();
  await page.waitForFunction("successes === 1");
  assert.equal(apiCalls().filter(({ method }) => method === "POST").length, 1);
});
