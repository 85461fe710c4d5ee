import assert from "node:assert/strict";
import { after, suite, test } from "node:test";
import { startPlayground } from "../../examples/playground/server.mjs";
import { launchChromium } from "../support/browser.mjs";
import { assertAccessible, shows, watchedPage } from "./page.mjs";

const browser = await launchChromium({ after });

const BUSY = { Booking: "Server busy. Please try again.", Chat: "AI busy. Please try again." };
const ANSWER = "Room 12 is free on Friday, and breakfast is not included.";

// The app and the fault; what the naive side reads; each side's calls and bookings or bills; what the other side reads.
// prettier-ignore
const CASES = [
  ["Booking", "Saved but unanswered", "busy", [4, 4], [1, 1], /^Your booking went through\.$/],
  ["Chat", "Saved but unanswered", "busy", [4, 4], [2, 2], /^The server took too long\. Your message didn't go through/],
  ["Booking", "Outage", "busy", [4, 0], [1, 0], /We couldn't confirm your booking\. Don't send it again yet\.$/],
  ["Chat", "Outage", "busy", [4, 0], [4, 0], /^The server had an error\. Your message didn't go through/],
  ["Booking", "Rate limit", "busy", [4, 0], [2, 1], /^Your booking went through\.$/],
  ["Chat", "Rate limit", "busy", [4, 0], [2, 1], /^Your message went through\.$/],
  ["Booking", "Offline", "busy", [0, 0], [1, 1], /^Your booking went through\.$/],
  ["Chat", "Offline", "busy", [0, 0], [0, 0], /^The connection failed\. Your message didn't go through/],
  ["Booking", "Bad input", "busy", [4, 0], [1, 0], /^Some details are missing or wrong\. Your booking didn't/],
  ["Chat", "Bad input", "busy", [4, 0], [1, 0], /^Some details are missing or wrong\. Your message didn't/],
  ["Booking", "Spent quota", "busy", [4, 0], [1, 0], /out of credit or quota\..*Check the plan and billing\.$/],
  ["Chat", "Spent quota", "busy", [4, 0], [1, 0], /out of credit or quota\..*Check the plan and billing\.$/],
  ["Booking", "Cut stream", "Done.", [2, 2], [1, 1], /^Your booking went through\. The answer was cut off\.$/],
  ["Chat", "Cut stream", "Done.", [1, 1], [1, 1], /^The answer was cut off\. Ask for a new answer\.$/],
  ["Booking", "None", "Done.", [1, 1], [1, 1], /^Your booking went through\.$/],
  ["Chat", "None", "Done.", [1, 1], [1, 1], /^Your message went through\.$/],
];

const WHILE_RUNNING = {
  "Booking: Rate limit": /Too many requests\. Trying again in \d s\./,
  "Booking: Offline": "You are offline. We saved your booking",
};

const AFTERWARDS = {
  async "Booking: Outage"(page) {
    await page.getByRole("button", { name: "Check status" }).click();
    await shows(page, "Your booking didn't go through.");
  },
  async "Chat: Cut stream"(page) {
    const cut = "Room 12 is free on Friday, and breakfast";
    assert.deepEqual(await page.locator(".answer").allTextContents(), [cut, cut]);
    await page.getByRole("button", { name: "Regenerate" }).click();
    await shows(page, "Your message went through.");
    assert.equal(await page.locator("#resilient .answer").textContent(), ANSWER);
  },
  async "Booking: Bad input"(page) {
    await page.getByRole("button", { name: "Edit" }).click();
    assert.equal(await page.locator(":focus").getAttribute("name"), "guest");
  },
  async "Booking: Saved but unanswered"(page) {
    assert.deepEqual(await page.locator("#resilient .label").allTextContents(), ["Attempt 1 · no answer", "Look-up"]);
  },
};

async function open(t, options) {
  const playground = await startPlayground();
  t.after(playground.close);
  const page = await watchedPage(t, browser, options);
  await page.goto(playground.url);
  return { page, ...playground };
}

const finished = (page) => page.locator("#naive[data-progress=done] + [data-progress=done]").waitFor();

suite("each fault, on the page and in the server's ledger", { concurrency: 2 }, () => {
  for (const [app, fault, naiveLine, naive, resilient, message] of CASES) {
    const name = `${app}: ${fault}`;
    test(name, async (t) => {
      const { page, ledgers } = await open(t, { colorScheme: app === "Chat" ? "dark" : "light" });
      for (const choice of [app, fault]) await page.getByRole("radio", { name: choice }).check();
      await Promise.all([page.locator("form button").click(), WHILE_RUNNING[name] && shows(page, WHILE_RUNNING[name])]);
      await finished(page);

      assert.equal(await page.locator("#naive .line").textContent(), naiveLine === "busy" ? BUSY[app] : naiveLine);
      assert.match(await page.locator("[part=message]").textContent(), message);
      for (const [side, expected] of Object.entries({ naive, resilient })) {
        const [, { calls, applied }] = [...ledgers].find(([id]) => id.startsWith(side));
        assert.deepEqual([calls, applied], expected, side);
        const shown = await page.locator(`#${side} dd:not([data-count=lookups])`).allTextContents();
        assert.deepEqual(shown.map(Number), expected, side);
      }
      if (app === "Booking" || /Cut|Rate/.test(fault)) await assertAccessible(page);
      await AFTERWARDS[name]?.(page);
    });
  }
});

test("on a small phone, in each language, a second run replaces the first and nothing overflows", async (t) => {
  const { page } = await open(t, { viewport: { width: 320, height: 640 }, colorScheme: "dark" });
  await assertAccessible(page);
  await page.locator("form button").click();
  await page.getByRole("radio", { name: "Spent quota" }).check();
  await page.locator("form button").click();
  await finished(page);
  for (const [language, line, message] of [
    ["vi", "Máy chủ bận. Hãy thử lại.", "Đơn đặt phòng của bạn không thành công."],
    ["th", "เซิร์ฟเวอร์ไม่ว่าง โปรดลองอีกครั้ง", "การจองของคุณไม่สำเร็จ"],
    ["en", BUSY.Booking, "Your booking didn't go through."],
  ]) {
    await page.locator("select").selectOption(language);
    await shows(page, message);
    assert.equal(await page.locator("#naive .line").textContent(), line);
    assert.equal(await page.locator("#resilient li").count(), 1);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 320);
    await assertAccessible(page);
  }
});

test("the server gives only its page, the package and the API", async (t) => {
  const { url, close } = await startPlayground();
  t.after(close);
  for (const path of ["/server.mjs", "/missing.js", "/package/index.d.ts", "/api/a/constructor/booking"]) {
    assert.equal((await fetch(url + path)).status, 404, path);
  }
  assert.equal((await fetch(`${url}/api/a/none/booking`)).status, 405);
});
