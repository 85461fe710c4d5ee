import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { after, test } from "node:test";
import { recipe } from "../docs/blocks.mjs";
import { launchChromium } from "../support/browser.mjs";
import { ok, reply, withLookup } from "../support/server.mjs";
import { assertAccessible, openPage, shows } from "./page.mjs";

const browser = await launchChromium({ after });

const SOURCE = `
  import { messageFor, ResilientFetch } from "resilient-fetch";
  import "resilient-fetch/element";
  const element = document.querySelector("resilient-status");
  const show = (facts, wording = {}) => (element.status = { jobId: "a", message: messageFor(facts, wording), ...facts });
  Object.assign(window, { element, show, ResilientFetch, pressed: [], heard: [] });
  document.addEventListener("resilient-next", ({ detail }) => pressed.push(detail.next));
  new MutationObserver((changes) => heard.push(...changes.map(({ addedNodes }) => addedNodes[0]?.data)))
    .observe(element.shadowRoot.querySelector("[role=status]"), { childList: true });`;

const open = async (t, options) =>
  (await openPage(t, browser, SOURCE, { body: "<resilient-status></resilient-status>", ...options })).page;
const show = (page, facts) => page.evaluate((given) => void window.show(given), facts);
const message = (page) => page.locator("[part=message]").textContent();

async function pauseClock(page) {
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(3_600_000);
}

test("importing it on a server is harmless", async () => {
  assert.equal(typeof (await import("resilient-fetch/element")).ResilientStatusElement, "function");
  assert.equal(typeof createRequire(import.meta.url)("resilient-fetch/element").ResilientStatusElement, "function");
});

test("each next has its button, and unknown never offers a repeat", async (t) => {
  const page = await open(t);
  const cases = [
    ["failed", "fix_request", "Edit"],
    ["failed", "sign_in", "Sign in"],
    ["failed", "check_billing", "Check billing"],
    ["failed", "try_later", "Try again"],
    ["failed", "regenerate", "Regenerate"],
    ["unknown", "check_status", "Check status"],
    ["unknown", "try_later", "Check status"],
  ];
  for (const [state, next, name] of cases) {
    await show(page, { state, next });
    await page.getByRole("button", { name }).click();
  }
  const expected = cases.map(([state, next]) => (state === "unknown" ? "check_status" : next));
  assert.deepEqual(await page.evaluate("pressed"), expected);
  await assertAccessible(page);
  for (const next of ["none", "wait", "from_a_later_release"]) {
    await show(page, { state: "failed", next });
    assert.equal(await page.getByRole("button").count(), 0);
  }
  assert.equal(await page.evaluate("document.activeElement === element"), true, "focus outlives the button");
});

test("the countdown ticks in the status's own words, and is announced once", async (t) => {
  const page = await open(t, { prepare: pauseClock });
  await page.evaluate(`show(
    { state: "pending", phase: "backoff", next: "wait", retryAt: Date.now() + 3000 },
    { messages: { "countdown.backoff": "Dans {wait}." } },
  )`);
  for (const expected of ["Dans 3 s.", "Dans 2 s.", "Dans 1 s.", "Trying again."]) {
    assert.equal(await message(page), expected);
    await page.evaluate("element.status = { ...element.status }");
    await page.clock.runFor(1000);
  }
  await show(page, { state: "succeeded", next: "none" });
  assert.deepEqual(await page.evaluate("heard"), ["Dans 3 s.", "Your request went through."]);
  assert.equal((await page.locator("main").ariaSnapshot()).match(/went through/g).length, 1);
});

test("Try again does nothing until the server's wait is over", async (t) => {
  const page = await open(t, { prepare: pauseClock });
  await page.evaluate('show({ state: "failed", next: "try_later", retryAt: Date.now() + 100_000 })');
  await page.clock.runFor(99_000);
  assert.match(await message(page), /Try again in 1 s/);
  await page.getByRole("button", { disabled: true }).dispatchEvent("click");
  await page.clock.runFor(1000);
  await page.getByRole("button", { disabled: false }).dispatchEvent("click");
  assert.deepEqual(await page.evaluate("pressed"), ["try_later"]);
  assert.deepEqual(await page.evaluate("heard"), [
    "Your request didn't go through. Try again in 2 minutes.",
    "Your request didn't go through. You can try again now.",
  ]);
});

test("text stays text, and the theme applies, under a strict policy", async (t) => {
  const headers = {
    "content-security-policy": "default-src 'self'; img-src data:; require-trusted-types-for 'script'",
  };
  const page = await open(t, { headers });
  const markup = "<b>bold</b>";
  await page.evaluate(`element.messages = { "button.check_status": "${markup}" }`);
  await page.evaluate('element.style.setProperty("--resilient-unknown", "rgb(1, 2, 3)")');
  await show(page, { state: "unknown", next: "check_status", message: markup });
  assert.deepEqual([await message(page), await page.getByRole("button").textContent()], [markup, markup]);
  assert.equal(await page.locator("b").count(), 0);
  const colour = await page.locator("[part~=unknown]").evaluate((box) => getComputedStyle(box).borderLeftColor);
  assert.equal(colour, "rgb(1, 2, 3)");
});

test("its attributes word the status anew, and a wrong property is named", async (t) => {
  const page = await open(t);
  await show(page, { state: "unknown", next: "check_status" });
  await page.evaluate('element.setAttribute("locale", "th"), element.setAttribute("action", "การจอง")');
  assert.equal(await message(page), "ยังยืนยันการจองไม่ได้ อย่าเพิ่งส่งซ้ำ");
  assert.equal(await page.locator("[lang=th] button").textContent(), "ตรวจสอบสถานะ");
  await assert.rejects(page.evaluate('element.status = "failed"'), /TypeError.*"status"/);
  await assert.rejects(page.evaluate('element.job = "a"'), /TypeError.*"job"/);
  await page.evaluate("element.status = null");
  assert.equal(await page.locator("[part~=box]").isVisible(), false);
});

test("it follows a job only while in the page, also one that was set before it was defined", async (t) => {
  const page = await open(t, { api: ok });
  const states = await page.evaluate(async () => {
    const client = new window.ResilientFetch();
    const early = document.implementation.createHTMLDocument().createElement("resilient-status");
    early.job = client.job("a");
    const state = () => early.shadowRoot.querySelector("[part~=box]").part[1];
    document.body.append(early);
    const sent = client.send("/api", { jobId: "a" });
    await Promise.resolve();
    early.remove();
    await sent;
    const whileOut = state();
    document.body.append(early);
    return [whileOut, state()];
  });
  assert.deepEqual(states, ["pending", "succeeded"]);
});

test("the docs' page books once, and its button settles an unknown", async (t) => {
  const [body, source] = recipe("docs/forms.md", "The status element").split(/<\/?script.*>/);
  const api = withLookup([reply(500)], [reply(503, "", { "retry-after": "3600" }), ok]);
  const { page, apiCalls } = await openPage(t, browser, source, { body, api });
  await page.getByRole("button", { name: "Book" }).click();
  await shows(page, "We couldn't confirm your booking. Don't send it again yet.");
  await page.getByRole("button", { name: "Check status" }).click();
  await shows(page, "Your booking went through.");
  assert.equal(apiCalls().filter(({ method }) => method === "POST").length, 1);
});
