// The fence and forms in Chromium, which resends by itself and has preflights.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { recipe } from "../docs/blocks.mjs";
import { openPage, shows } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { hang, reset } from "../support/server.mjs";
import { answerLost, LOOKUP, openHotel, relay, requestLost, SOLD_OUT } from "./hotel.mjs";

const browser = await launchChromium({ after });
const BOOKED = /^Your booking went through/;

const BOOK = `
  import { ResilientFetch } from "resilient-fetch";
  window.book = (origin, room, init) =>
    new ResilientFetch({ backoff: { baseMs: 5 }, lookup: origin + "${LOOKUP}" })
      .send(origin + "/api/bookings", { method: "POST", body: JSON.stringify({ room }), jobId: "a7", ...init });`;

async function openClient(t, hotel, origin) {
  const { page } = await openPage(t, browser, BOOK, { api: hotel.api });
  await page.waitForFunction("window.book");
  return (room, init) => page.evaluate((args) => window.book(...args), [origin, room, init]);
}

const KEYED = { headers: { "content-type": "application/json", "idempotency-key": "a7" } };

for (const [where, init] of [
  ["its own origin", {}],
  ["another origin, with its key", KEYED],
  ["another origin, as idempotent", { effect: "idempotent" }],
]) {
  test(`on ${where}, a refusal after a lost request is failed, and a correction is booked`, async (t) => {
    const hotel = await openHotel(t, requestLost);
    const book = await openClient(t, hotel, where === "its own origin" ? "" : hotel.origin);
    assertHas(await book(SOLD_OUT, init), { state: "failed", providerCode: "sold_out" });
    assert.equal((await hotel.posts()[0].deliver()).status, 428);
    assertHas(await book("14", init), { state: "succeeded" });
    assert.deepEqual(hotel.rooms, ["14"]);
  });
}

test("a write that goes to another origin without its key gets no verdict", async (t) => {
  const hotel = await openHotel(t, answerLost);
  const book = await openClient(t, hotel, hotel.origin);
  assertHas(await book("12", { deadlineMs: 1500 }), { state: "unknown" });
  assert.equal(hotel.posts()[0].headers["idempotency-key"], undefined);
  assert.deepEqual(hotel.rooms, ["12"]);
});

test("when Chromium's own resend is refused, the first copy is shut out before the job is failed", async (t) => {
  const hotel = await openHotel(t, reset);
  const book = await openClient(t, hotel, "");
  // One attempt, so the second POST can only be the browser's.
  assertHas(await book(SOLD_OUT, { maxAttempts: 1 }), { state: "failed", providerCode: "sold_out", attempts: 1 });
  assert.equal(hotel.posts().length, 2);
  assert.equal((await hotel.posts()[0].deliver()).status, 428);
});

const FORM = recipe("docs/forms.md", "A form");

async function openForm(t, ...faults) {
  const hotel = await openHotel(t, ...faults);
  const source = `${FORM}
    import { StrictMode } from "react";
    import { createRoot } from "react-dom/client";
    const root = createRoot(app);
    (window.mount = (key) => root.render(<StrictMode><Booking key={key} /></StrictMode>))();`;
  const { page } = await openPage(t, browser, source, { body: '<div id="app"></div>', api: hotel.api });
  async function book(room, how = "click") {
    await page.getByRole("textbox").fill(room);
    await page.getByRole("button", { name: "Book" })[how]();
  }
  return { hotel, page, book };
}

test("the React form is at most 15 lines", () => assert.ok(FORM.trimEnd().split("\n").length <= 15));

test("the React form books once through a double click, a lost request and a lost answer", async (t) => {
  const { hotel, page, book } = await openForm(t, requestLost, answerLost);
  await book("12", "dblclick");
  await shows(page, BOOKED);
  assert.deepEqual([hotel.rooms, hotel.posts().length], [["12"], 2]);
});

test("the React form books only the edit of a request that hangs", async (t) => {
  const { hotel, page, book } = await openForm(t, hang);
  await book("12");
  await until(() => hotel.posts().length > 0);
  await book("14");
  await shows(page, BOOKED);
  await hotel.posts()[0].deliver();
  assert.deepEqual(hotel.rooms, ["14"]);
});

test("the React form settles each job that a reload cuts off", async (t) => {
  const { hotel, page, book } = await openForm(t, hang, relay, (call) => call.deliver());
  await book("12");
  await until(() => hotel.posts().length > 0);
  await page.reload();
  await shows(page, "Your booking didn't go through.");
  assert.equal((await hotel.posts()[0].deliver()).status, 428);

  await book("14");
  await until(() => hotel.rooms.length > 0);
  await page.reload();
  await shows(page, BOOKED);
  await book("14");
  await until(() => hotel.trail().slice(-2).join() === "GET,GET");
  await shows(page, BOOKED);
  assert.deepEqual(hotel.rooms, ["14"]);
});

test("the React form that is mounted again goes on showing its job", async (t) => {
  const held = [];
  const { hotel, page, book } = await openForm(t, (...both) => held.push(both));
  await book("12");
  await until(() => held.length > 0);
  await page.evaluate("mount('again')");
  await until(async () => (await page.getByRole("textbox").inputValue()) === "");
  await relay(...held[0]);
  await shows(page, BOOKED);
  assert.deepEqual(hotel.trail(), ["POST"]);
});

test("the status element's button recovers a submission, unless its event is cancelled", async (t) => {
  const hotel = await openHotel(t, requestLost);
  const source = `
    import { ResilientFetch, submission } from "resilient-fetch";
    import "resilient-fetch/element";
    const client = new ResilientFetch({ action: "your booking", lookup: "${LOOKUP}", maxAttempts: 1 });
    const form = (document.querySelector("resilient-status").job = submission(client, { name: "a", url: "/api/bookings" }));
    addEventListener("resilient-next", (event) => event.preventDefault(), { once: true });
    form.submit({ room: "12" });`;
  const { page } = await openPage(t, browser, source, {
    body: "<resilient-status></resilient-status>",
    api: hotel.api,
  });
  for (const posts of [1, 1]) {
    await shows(page, "Your booking didn't go through.");
    assert.equal(hotel.posts().length, posts);
    await page.getByRole("button", { name: "Try again" }).click();
  }
  await shows(page, BOOKED);
  assert.deepEqual(hotel.rooms, ["12"]);
});
