// Every state and every `next`, on a fake clock and with no server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { faults, scriptedFetch } from "resilient-fetch/testing";
import { FrontDesk } from "./desk.mjs";

const [BOOK, LOOK_UP, ASK] = ["POST /bookings", "GET /bookings/by-ref/{jobId}", "POST /concierge"];
const booked = Response.json({ room: 12 });

function setUp(t, script) {
  t.mock.timers.enable({ apis: ["setTimeout", "Date"] });
  // Jest and Vitest fake this clock by themselves.
  t.mock.method(performance, "now", () => Date.now());
  const fetch = scriptedFetch(script);
  t.after(() => assert.deepEqual(fetch.unmatched, []));
  async function pass(ms) {
    for (let left = ms; left >= 0; left -= 100) {
      await new Promise(setImmediate);
      if (left > 0) t.mock.timers.tick(100);
    }
  }
  return { desk: new FrontDesk({ fetch }), fetch, pass };
}

const gist = ({ screen }) => `${screen.state} ${screen.next}`;

for (const [name, step, expected, button] of [
  ["a free room", booked, "succeeded none"],
  ["a bad room number", new Response(null, { status: 400 }), "failed fix_request", "Edit"],
  ["an ended login", faults.signedOut, "failed sign_in", "Sign in"],
  ["a spent quota", faults.quota, "failed check_billing", "Billing"],
  ["a server that is down", faults.refused, "failed try_later", "Try again"],
  ["an overloaded server", faults.overloaded, "failed try_later", "Try again"],
  ["a lost answer", faults.lostAnswer, "unknown check_status", "Check status"],
  ["a silent server", faults.hang, "unknown check_status", "Check status"],
]) {
  test(`${name}: ${expected}`, async (t) => {
    const { desk, pass } = setUp(t, { [BOOK]: step, [LOOK_UP]: faults.refused });
    await Promise.all([desk.book(12), pass(30_000)]);
    assert.deepEqual([gist(desk), desk.screen.button], [expected, button]);
  });
}

test("a booking is pending for as long as its answer is held", async (t) => {
  const answer = faults.held(booked);
  const { desk, pass } = setUp(t, { [BOOK]: answer });
  const booking = desk.book(12);
  await pass(5000);
  assert.deepEqual([gist(desk), desk.screen.message], ["pending wait", "Sending your booking."]);
  answer.release();
  await booking;
  assert.equal(gist(desk), "succeeded none");
});

test("a guest who leaves during a wait cancels the booking", async (t) => {
  const { desk, fetch, pass } = setUp(t, { [BOOK]: [faults.rateLimited(10_000), booked] });
  const booking = desk.book(12);
  await pass(9000);
  assert.match(desk.screen.message, /^Too many requests\. Trying again in \d+ s\.$/);
  desk.leave();
  await booking;
  assert.deepEqual([gist(desk), fetch.calls.length], ["cancelled none", 1]);
});

test("Check status finds an unconfirmed booking, and never sends it again", async (t) => {
  let lookUp = faults.overloaded;
  const { desk, fetch, pass } = setUp(t, { [BOOK]: faults.lostAnswer, [LOOK_UP]: () => lookUp });
  await Promise.all([desk.book(12), pass(30_000)]);
  assert.equal(gist(desk), "unknown check_status");
  lookUp = booked;
  await desk.checkBooking();
  assert.equal(desk.screen.message, "Your booking went through.");
  assert.deepEqual(
    fetch.calls.filter(({ method }) => method === "POST").map(({ body }) => body),
    ['{"room":12}'],
  );
});

test("half an answer is not passed off as whole", async (t) => {
  const { desk, pass } = setUp(t, { [ASK]: faults.cutStream(["Breakfast is ", "at"]) });
  await Promise.all([desk.ask("When is breakfast?"), pass(1000)]);
  assert.deepEqual(
    [desk.answer, gist(desk), desk.screen.button],
    ["Breakfast is at", "failed regenerate", "Regenerate"],
  );
});
