// examples/chat in Chromium, as a new user would try it.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { after, test } from "node:test";
import { remoteModel, scriptedModel } from "../../examples/chat/models.mjs";
import { startChat } from "../../examples/chat/server.mjs";
import { root } from "../docs/blocks.mjs";
import { assertAccessible, watchedPage } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { reply, serve } from "../support/server.mjs";
import { startModel } from "./chat-model.mjs";

const browser = await launchChromium({ after });
const remote = ({ url }) => remoteModel({ baseUrl: `${url}/v1/`, model: "m" });
const press = (page, name) => page.getByRole("button", { name }).click();
const idle = (page) => page.locator("[name=send]:enabled").waitFor();
const says = (page, selector, hasText) => page.locator(selector, { hasText }).last().waitFor();
const lines = (page) => page.locator(".user, .assistant").allTextContents();
const asked = (model) => JSON.parse(model.calls.at(-1).body).messages.map(({ content }) => content);

async function send(page, text) {
  await page.getByLabel("Message").fill(text);
  await press(page, "Send");
}

async function open(t, model, options) {
  const { url, close } = await startChat(model);
  t.after(close);
  const page = await watchedPage(t, browser, options);
  await page.goto(`${url}/?x=1`);
  return page;
}

async function midAnswer(t) {
  const model = await startModel(t);
  const page = await open(t, remote(model));
  await send(page, "hello");
  await model.called(1);
  model.say("One ");
  await says(page, ".assistant", "One");
  return { page, model };
}

test("the scripted answer survives a reload, and only spaces are not sent", async (t) => {
  const page = await open(t, scriptedModel(40));
  await send(page, "   ");
  await send(page, "hello");
  await says(page, ".assistant", "You said");
  await page.reload();
  await says(page, ".assistant", "there and then.");
  await idle(page);
  const [question, answer, ...others] = await lines(page);
  assert.deepEqual([question, others], ["hello", []]);
  assert.match(answer, /^You said "hello"\. While I write(?![^]*You said)/);
  await assertAccessible(page);
});

for (const [how, mark] of Object.entries({ stopped: "Stopped.", cut: "The answer was cut off." })) {
  test(`an answer that is ${how} is marked, can be asked again, and never goes to the model`, async (t) => {
    const { page, model } = await midAnswer(t);
    if (how === "cut") model.cut();
    else await press(page, "Stop");
    await model.calls[0].closed;
    await says(page, ".note", mark);
    await page.reload();
    await says(page, ".note", mark);
    await idle(page);
    assert.deepEqual(await lines(page), ["hello", "One "]);
    await assertAccessible(page);

    await send(page, "next");
    await model.called(2);
    assert.deepEqual(asked(model), ["next"]);
    model.say("Two");
    model.end();
    await idle(page);
    await press(page, "Ask again");
    await model.called(3);
    assert.deepEqual(asked(model), ["hello"]);
    model.say("Whole");
    model.end();
    await idle(page);
    assert.deepEqual(await lines(page), ["hello", "Whole", "next", "Two"]);
    assert.equal(await page.locator(".note:visible").count(), 0);
  });
}

test("a reload after the page gave up on its connection brings the whole answer", async (t) => {
  const { page, model } = await midAnswer(t);
  await page.route("**/api/chat", (route) => route.abort());
  await page.reload();
  await says(page, ".note", "The connection failed.");
  model.say("two");
  model.end();
  await page.unrouteAll();
  await page.reload();
  await says(page, ".assistant", "One two");
  await idle(page);
  assert.deepEqual([await lines(page), model.calls.length], [["hello", "One two"], 1]);
});

test("the address that was copied in mid-answer gives the question and the answer once", async (t) => {
  const { page, model } = await midAnswer(t);
  const address = page.url();
  model.end();
  await idle(page);
  for (const window of [page, await watchedPage(t, browser)]) {
    await window.goto(address);
    await says(window, ".assistant", "One");
    await window.reload();
    await idle(window);
    assert.deepEqual(await lines(window), ["hello", "One "]);
  }
});

test("the model's refusals show their cause, inside one budget", async (t) => {
  t.mock.method(console, "error", () => {});
  for (const [answer, selector, text, calls] of [
    [reply(429, {}, { "retry-after": "120" }), "#status", /Too many requests\. Trying again in \d minutes/, 1],
    [reply(500), ".note", "The server had an error.", 4],
    [reply(401, { error: { code: "invalid_api_key" } }), ".note", "The server had an error.", 1],
    [reply(429, { error: { code: "insufficient_quota" } }), ".note", "out of credit", 1],
  ]) {
    const model = await serve(t, answer);
    const page = await open(t, remote(model));
    await send(page, "hello");
    await says(page, selector, text);
    assert.equal(model.calls.length, calls);
    assert.doesNotMatch(await page.locator("main").textContent(), /sign/i);
    if (selector === ".note") continue;
    await press(page, "Stop");
    await says(page, ".note", "Stopped.");
  }
});

test("at 360 px, the new text and Stop stay in view", async (t) => {
  const model = await startModel(t);
  const page = await open(t, remote(model), { viewport: { width: 360, height: 640 } });
  await send(page, `https://example.com/${"a".repeat(300)}`);
  await model.called(1);
  for (let line = 0; line < 60; line++) model.say(`Line ${line}\n`);
  await says(page, ".assistant", "Line 59");
  for (const selector of [".assistant", "[name=stop]"]) {
    const { x, y, width, height } = await page.locator(selector).boundingBox();
    assert.ok(x >= 0 && x + width <= 360 && y + height > 0 && y + height <= 640, selector);
  }
  assert.equal(await page.locator("#log").evaluate((log) => log.scrollWidth - log.clientWidth), 0);
});

test("a port that is taken is said in one line", async (t) => {
  const env = { PORT: new URL((await serve(t, reply(204))).url).port };
  const { status, stderr } = spawnSync(process.execPath, ["examples/chat/main.mjs"], {
    cwd: root,
    env,
    encoding: "utf8",
  });
  assert.equal(status, 1);
  assert.match(stderr, /^The chat could not start: port \d+ is in use\.[^\n]*\n$/);
});
