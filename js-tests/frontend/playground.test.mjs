import assert from "node:assert/strict";
import { after, suite, test } from "node:test";
import { startPlayground } from "../../examples/playground/server.mjs";
import { en } from "../../examples/playground/page/strings/en.js";
import { th } from "../../examples/playground/page/strings/th.js";
import { vi } from "../../examples/playground/page/strings/vi.js";
import { launchChromium } from "../support/browser.mjs";
import { assertAccessible, shows } from "./page.mjs";
import { eventually, openPlayground } from "./playground-page.mjs";

const browser = await launchChromium({ after });
const open = (t, options) => openPlayground(t, browser, options);

const BOOKED = /^Your booking went through\.$/;
const ANSWERED = /^Your message went through\.$/;
const BUSY = "Server busy. Please try again.";
const ANSWER = "Room 12 is free on Friday, and breakfast is not included.";
const FIRST_WORDS = "Room 12 is free on Friday, ";
const MAI = { guest: "Mai", room: "12" };

suite("a booking", { concurrency: 2 }, () => {
  test("that is made but unanswered is looked up, where the naive loop makes four", async (t) => {
    const { page, timing, send, counts, reads } = await open(t);
    await send();
    await counts("resilient", { applied: 1 });
    for (const applied of [1, 2, 3, 4]) {
      await counts("naive", { applied });
      await page.clock.fastForward(timing.attemptTimeoutMs);
      await shows(page, BOOKED);
    }
    await reads("#naive .line", [BUSY]);
    await counts("resilient", { calls: 1, applied: 1 });
    await reads("#resilient .name", ["Attempt 1 · no answer", "Look-up"]);
    await assertAccessible(page);
  });

  test("in an outage is finished by the button offered, once", async (t) => {
    const { page, timing, send, press, counts, reads } = await open(t, { scene: "Outage" });
    await send();
    await shows(page, "The server had an error. Checking whether");
    await reads("#naive .line", [BUSY]);
    await page.clock.fastForward(timing.deadlineMs);
    await shows(page, /^The server had an error\. We couldn't confirm your booking\. Don't send it again yet\.$/);
    await counts("resilient", { calls: 1, applied: 0 });

    timing.outageMs = 0;
    await press("Check status");
    await shows(page, BOOKED);
    await counts("resilient", { calls: 2, applied: 1 });
  });

  test("that is edited while unconfirmed is made with the new values alone", async (t) => {
    const { page, timing, send, press, applied } = await open(t, { scene: "Outage" });
    await send();
    await shows(page, "Checking whether");
    await page.clock.fastForward(timing.deadlineMs);
    await shows(page, "We couldn't confirm your booking.");
    await page.locator("[name=room]").fill("14");
    timing.outageMs = 0;
    await press("Check status");
    await shows(page, BOOKED);
    assert.deepEqual(await applied(), [{ guest: "Mai", room: "14" }]);
  });

  test("that is edited after it was made says so, and then shows what was booked", async (t) => {
    const { page, send, press, counts, reads, applied } = await open(t);
    await send();
    await counts("resilient", { applied: 1 });
    await page.locator("[name=room]").fill("14");
    await send();
    await press("Check status");
    await shows(page, BOOKED);
    await reads("#label", ["Lost answer · Mai, room 12"]);
    assert.deepEqual(await applied(), [MAI]);
  });

  test("whose server dies in the handler is settled on the operator's page", async (t) => {
    const { page, timing, send, press, counts } = await open(t, { scene: "Server dies" });
    await send();
    await shows(page, "Checking whether");
    await counts("naive", { applied: 2 });
    await page.clock.fastForward(timing.deadlineMs);
    await shows(page, "We couldn't confirm your booking.");
    await assertAccessible(page);

    const [operator] = await Promise.all([
      page.waitForEvent("popup"),
      page.getByRole("link", { name: en.operator }).click(),
    ]);
    await operator.getByText("Mai").first().waitFor();
    await operator.getByText("Settle this job").click();
    for (const input of ["[value=succeeded]", "[name=confirmed]"]) await operator.locator(input).check();
    await operator.getByRole("button", { name: "Settle" }).click();
    await operator.getByText("Settled as done").waitFor();
    await operator.close();
    await press("Check status");
    await shows(page, BOOKED);
    await counts("resilient", { calls: 1, applied: 1 });
  });

  test("with no guest puts the cursor in Guest", async (t) => {
    const { page, send, press } = await open(t, { scene: "No fault" });
    await page.locator("[name=guest]").fill("");
    await send();
    await press("Edit");
    await page.locator("[name=guest]:focus").waitFor();
  });

  test("that a reload cuts off is looked up, and not made again", async (t) => {
    const { page, send, counts } = await open(t);
    await send();
    await counts("resilient", { applied: 1 });
    await page.reload();
    await shows(page, BOOKED);
    await counts("resilient", { calls: 1, applied: 1 });
  });

  test("saved offline outlives a reload, and is sent once", async (t) => {
    const { page, send, press, counts, reads } = await open(t, { scene: "Offline" });
    await send();
    await shows(page, "You are offline. We saved your booking");
    await reads("#naive .line", [BUSY]);
    await page.reload();
    await shows(page, "You are offline. We saved your booking");
    await counts("resilient", { calls: 0 });
    await press("Go back online");
    await shows(page, BOOKED);
    await page.reload();
    await shows(page, BOOKED);
    await counts("resilient", { calls: 1, applied: 1 });
    await counts("naive", { calls: 0 });
  });

  test("saved while the browser itself is offline is sent from the store alone", async (t) => {
    const { page, tallies, draftId, send } = await open(t, { scene: "No fault" });
    const [url, { resilient }] = [page.url(), tallies.of(await draftId())];
    await page.context().setOffline(true);
    await send();
    await shows(page, "You are offline. We saved your booking");
    // As when the tab is closed.
    await page.evaluate(() => addEventListener("pagehide", () => sessionStorage.clear()));
    await page.goto("about:blank");
    await page.context().setOffline(false);
    await page.goto(url);
    await eventually(() => resilient.applied, [MAI]);
    assert.equal(resilient.calls, 1);
  });

  test("is one after a double click, and after a later click", async (t) => {
    const { page, send, press, counts, reads } = await open(t, { scene: "No fault" });
    await page.locator("#send").dblclick();
    await shows(page, BOOKED);
    await send();
    await reads("#note", [en["note.repeat"]]);
    await reads("#sent .what", ["No fault · Mai, room 12"]);
    for (const side of ["naive", "resilient"]) await counts(side, { calls: 1, applied: 1 });

    await press("New booking");
    await send();
    await reads("#sent .state", ["Went through", "Went through"]);
  });

  test("made while another waits is listed beside it, and both are sent", async (t) => {
    const { page, send, press, counts, reads, applied } = await open(t, { scene: "Offline" });
    await send();
    await page.locator("[name=room]").fill("14");
    await send();
    await reads("#sent .what", ["Offline · Mai, room 12", "Offline · Mai, room 14"]);
    await reads("#sent .state", ["Under way", "Under way"]);
    await assertAccessible(page);
    await press("Go back online");
    await reads("#sent .state", ["Went through", "Went through"]);
    for (const room of ["12", "14"]) {
      await page.getByRole("link", { name: `room ${room}` }).click();
      await reads("#label", [`Offline · Mai, room ${room}`]);
      assert.equal(await page.locator("[name=room]").inputValue(), room);
      await counts("resilient", { calls: 1 });
      assert.deepEqual(await applied(), [{ guest: "Mai", room }]);
    }
  });

  test("with bad input is corrected under the same id, and the input stays text", async (t) => {
    const { page, draftId, send, press, counts, reads, applied } = await open(t, { scene: "Bad input" });
    const id = await draftId();
    await send();
    await shows(page, "Some details are missing or wrong. Your booking didn't go through.");
    await counts("naive", { calls: 4, applied: 0 });
    await press("Edit");
    await page.locator("[name=room]:focus").fill("7");
    await page.locator("[name=guest]").fill("<b>An</b> {room}");
    await send();
    await shows(page, BOOKED);
    assert.deepEqual([await draftId(), await applied()], [id, [{ guest: "<b>An</b> {room}", room: "7" }]]);
    await reads("#label", ["Bad input · <b>An</b> {room}, room 7"]);
    await reads("#resilient .name", ["Attempt 1 · 400", "Look-up", "Attempt 2 · 201"]);
  });

  test("is tried again with what the form now holds", async (t) => {
    // A wait that outlasts the deadline fails the booking at once.
    const options = { scene: "Rate limit", timing: { rateLimitMs: 3_600_000 } };
    const { page, timing, send, press, applied } = await open(t, options);
    await send();
    await shows(page, "Too many requests. Your booking didn't go through.");
    await page.locator("[name=room]").fill("30");
    await page.clock.fastForward(timing.rateLimitMs);
    timing.rateLimitMs = 0;
    await press("Try again");
    await shows(page, BOOKED);
    assert.deepEqual(await applied(), [{ guest: "Mai", room: "30" }]);
  });

  test("refreshes an expired token, which is stored nowhere", async (t) => {
    const { page, send, counts, reads } = await open(t, { scene: "Expired token" });
    const tokens = new Set();
    page.on("request", (request) => {
      if (request.url().includes("/resilient/")) tokens.add(request.headers().authorization.split(" ")[1]);
    });
    await send();
    await shows(page, BOOKED);
    await counts("resilient", { calls: 2, applied: 1 });
    await reads("#resilient .name", ["Attempt 1 · 401", "Token refresh", "Attempt 2 · 201"]);
    await counts("naive", { calls: 4, applied: 0 });
    assert.equal(tokens.size, 2);
    const stored = await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]));
    for (const token of tokens) assert.ok(!stored.includes(token));
  });

  test("whose long job cannot be polled is finished by the button offered, once", async (t) => {
    const { page, timing, send, press, counts } = await open(t, { scene: "Long job" });
    await page.route("**/progress", (route) => route.fulfill({ status: 404 }));
    await send();
    await shows(page, "We couldn't confirm your booking.");
    await page.unroute("**/progress");
    timing.longJobMs = 1;
    await press("Check status");
    await shows(page, BOOKED);
    await counts("resilient", { applied: 1 });
  });

  test("that is a long job shows its progress through a reload, where the naive loop says Done", async (t) => {
    const { page, timing, send, counts, reads } = await open(t, { scene: "Long job" });
    await send();
    await shows(page, /still working on your booking.* [1-9]\d*% done/);
    await reads("#naive .line", ["Done."]);
    await counts("naive", { applied: 0 });
    await page.getByText(en["naive.early"]).waitFor();
    await page.reload();
    await page.getByRole("progressbar").waitFor();
    timing.longJobMs = 1;
    await shows(page, BOOKED);
    await counts("resilient", { calls: 1, applied: 1 });
  });
});

suite("a chat", { concurrency: 2 }, () => {
  const openChat = (t, scene) => open(t, { app: "Chat", scene, colorScheme: "dark" });

  test("that fails after two billed calls says so", async (t) => {
    const { page, timing, send, counts } = await openChat(t, "Lost answer");
    await send();
    for (const applied of [1, 2]) {
      await counts("resilient", { applied });
      await page.clock.fastForward(timing.attemptTimeoutMs);
    }
    await shows(page, "We couldn't get an answer to your message. 2 attempts may have been billed.");
    await counts("resilient", { calls: 2, applied: 2 });
    await page.reload();
    await shows(page, "We couldn't get an answer to your message. 2 attempts may have been billed.");
  });

  test("that is cut says so, and is regenerated", async (t) => {
    const { page, send, press, counts, reads } = await openChat(t, "Cut stream");
    await send();
    await shows(page, /^The answer was cut off\./);
    await reads("#naive .line", ["Done."]);
    await reads(".answer", [FIRST_WORDS, FIRST_WORDS]);
    await assertAccessible(page);
    await press("Regenerate");
    await shows(page, ANSWERED);
    await reads(".answer", [FIRST_WORDS, ANSWER]);
    await counts("resilient", { calls: 2, applied: 2 });
  });

  test("counts down while Regenerate is held back", async (t) => {
    const { page, timing, send, press, reads } = await openChat(t, "Limit in mid-answer");
    const secondsShown = async () => Number(/(\d+) s/.exec(await page.locator("[part=message]").textContent())[1]);
    await send();
    await page.getByRole("button", { name: "Regenerate", disabled: true }).waitFor();
    await shows(page, /Ask for a new answer in \d+ s\.$/);
    const before = await secondsShown();
    await page.clock.fastForward(5000);
    assert.ok((await secondsShown()) < before);
    await page.clock.fastForward(timing.rateLimitMs);
    await press("Regenerate");
    await shows(page, ANSWERED);
    await reads("#resilient .answer", [ANSWER]);
  });

  test("that is sent while Regenerate is held back waits too", async (t) => {
    const { page, timing, send, counts } = await openChat(t, "Limit in mid-answer");
    await send();
    await page.getByRole("button", { name: "Regenerate", disabled: true }).waitFor();
    await send();
    await shows(page, /^Too many requests\..* in \d+ s\.$/);
    await page.getByRole("button", { name: "Regenerate" }).waitFor({ state: "hidden" });
    await counts("resilient", { calls: 1 });
    await page.clock.fastForward(timing.rateLimitMs);
    await shows(page, ANSWERED);
    await counts("resilient", { calls: 2 });
  });

  test("that is reloaded in a rate limit's countdown still says why", async (t) => {
    const { page, send } = await openChat(t, "Rate limit");
    await send();
    await shows(page, /Too many requests\. Trying again in \d+ s\./);
    await page.reload();
    await page.getByRole("button", { name: "Try again", disabled: true }).waitFor();
    await shows(page, /^Too many requests\./);
  });

  test("whose connection drops is resumed and billed once, where the naive loop pays twice", async (t) => {
    const { page, timing, send, counts, reads, texts } = await openChat(t, "Resumed stream");
    await send();
    await reads(".answer", [FIRST_WORDS, FIRST_WORDS]);
    timing.stallMs = 0;
    await shows(page, ANSWERED);
    await reads(".answer", [ANSWER, ANSWER]);
    await counts("resilient", { calls: 1, lookups: 1, applied: 1 });
    await counts("naive", { calls: 2, applied: 2 });
    assert.ok((await texts("#resilient .name")).includes("Reconnect"));
  });

  test("that a reload cuts off is not billed again unasked", async (t) => {
    const { page, send, counts } = await openChat(t, "Lost answer");
    await send();
    await counts("resilient", { applied: 1 });
    await page.reload();
    await page.getByRole("button", { name: "Regenerate" }).waitFor();
    await counts("resilient", { calls: 1, applied: 1 });
  });

  test("that the server keeps is read again after a reload, and billed once", async (t) => {
    const { page, send, counts, reads } = await openChat(t, "Resumed stream");
    await send();
    await reads(".answer", [FIRST_WORDS, FIRST_WORDS]);
    await page.reload();
    await shows(page, ANSWERED);
    await reads(".answer", [FIRST_WORDS, ANSWER]);
    await counts("resilient", { applied: 1 });
  });

  test("fails over to the standby", async (t) => {
    const { page, send, counts, reads, texts } = await openChat(t, "Failover");
    const regions = [];
    page.on("request", (request) => regions.push(...(/\w+(?=\/failover\/resilient)/.exec(request.url()) ?? [])));
    await send();
    await shows(page, ANSWERED);
    await reads(".answer", ["", ANSWER]);
    assert.deepEqual(regions, ["primary", "standby"]);
    const attempts = (await texts("#resilient .name")).filter((name) => name.startsWith("Attempt"));
    assert.deepEqual(attempts, ["Attempt 1 · primary · 529", "Attempt 2 · standby · 200"]);
    await counts("resilient", { calls: 2, applied: 1 });
    await counts("naive", { calls: 4, applied: 0 });
  });
});

suite("the page", { concurrency: 2 }, () => {
  test("keeps its controls, counts and labels in step through a change of scene and Back", async (t) => {
    const { page, timing, choose, send, press, counts, reads } = await open(t, { scene: "Rate limit" });
    await send();
    await shows(page, /Too many requests\. Trying again in \d+ s\./);
    await counts("naive", { calls: 4 });

    await choose("Spent quota");
    await reads("#label", ["Spent quota · Booking"]);
    await reads("dd", ["0", "0", "0", "0", "0", "0"]);
    await reads("[part=message], .name", [""]);
    await page.locator("[name=guest]").fill("An");
    await send();
    await press("Check billing");
    await reads("#note", [en["note.billing"]]);

    // The first booking goes on out of sight.
    const wait = timing.rateLimitMs;
    timing.rateLimitMs = 0;
    await page.clock.fastForward(2 * wait);
    await reads("#sent .state", ["Went through", "Failed"]);
    await reads("#label", ["Spent quota · An, room 12"]);
    await reads("dd", ["4", "0", "0", "1", "0", "0"]);

    await page.goBack();
    await reads("#label", ["Rate limit · Mai, room 12"]);
    await reads("input:checked + span", ["Rate limit", "Booking"]);
    assert.equal(await page.locator("[name=guest]").inputValue(), "Mai");
    await reads("dd", ["4", "0", "0", "2", "0", "1"]);
    await shows(page, BOOKED);
  });

  test("drops the runs of a server that has restarted", async (t) => {
    const { page, send, close, reads } = await open(t, { scene: "No fault" });
    await send();
    await reads("#sent .state", ["Went through"]);
    close();
    t.after((await startPlayground({ port: Number(new URL(page.url()).port) })).close);
    await page.reload();
    await reads("#label", ["Lost answer · Booking"]);
    await reads("#sent .state", []);
  });

  test("at 360 px shows the result, and keeps the language and the timeline through a reload", async (t) => {
    const viewport = { width: 360, height: 640 };
    const { page, send, reads, texts } = await open(t, { app: "Chat", scene: "Failover", viewport });
    const isResultInView = async () => {
      const { y, height } = await page.locator("[part~=box]").boundingBox();
      return y >= 0 && y + height <= viewport.height;
    };
    await page.locator("select").selectOption("th");
    await send();
    await shows(page, "ข้อความของคุณสำเร็จ");
    await reads("#naive .line", [th["naive.failed"]]);
    await eventually(isResultInView, true);

    const timeline = await texts(".chart li");
    assert.ok(timeline.length > 8);
    await page.reload();
    await reads(".chart li", timeline);
    await eventually(isResultInView, true);
    assert.equal(await page.locator("select").inputValue(), "th");
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), viewport.width);
    await assertAccessible(page);

    const shown = [await page.title(), await page.locator("body").innerText(), await page.inputValue("[name=prompt]")];
    const names = /resilient-?fetch|English|Tiếng Việt|AI|\b[\da-f]{8}\b/gi;
    assert.equal(
      shown
        .join(" ")
        .replace(names, "")
        .match(/[a-z]+/gi),
      null,
    );

    await page.locator("select").selectOption("vi");
    await shows(page, "Tin nhắn của bạn đã thành công.");
    await reads("#naive .line", [vi["naive.failed"]]);
    assert.equal((await texts("#resilient .name"))[0], "Lần 1 · máy chính · 529");
    assert.match((await texts("#resilient .time"))[0], /^\d+,\d giây$/);
  });
});

test("each language has every string, with the same placeholders", () => {
  const shape = (strings) => Object.entries(strings).map(([key, value]) => [key, value.match(/\{\w+\}/g)]);
  for (const strings of [vi, th]) assert.deepEqual(shape(strings), shape(en));
});

test("the server gives only its page, the package and the API", async (t) => {
  const { url, close } = await startPlayground();
  t.after(close);
  const paths = ["/server.mjs", "/missing.js", "/package/index.d.ts", "/api/primary/constructor/naive/a/booking"];
  for (const path of paths) assert.equal((await fetch(url + path)).status, 404, path);
  const empty = await fetch(`${url}/api/primary/none/naive/a/booking`, { method: "POST", body: "null" });
  assert.equal(empty.status, 400);
});
