import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { messageFor, ResilientFetch } from "resilient-fetch";
import { reply, serve } from "../support/server.mjs";

const NOW = 1_800_000_000_000;
const freezeClock = (t) => t.mock.timers.enable({ apis: ["Date"], now: NOW });
const backoff = (ms) => ({ state: "pending", phase: "backoff", reason: "rate_limited", retryAt: NOW + ms });

/** From the policy, so that a new word with no message fails here. */
function wordsOf(name) {
  const source = readFileSync(new URL("../../pkg-template/generated/client.d.ts", import.meta.url), "utf8");
  const [list] = new RegExp(`type ${name} = [^;]*`).exec(source);
  return Array.from(list.matchAll(/"(\w+)"/g), ([, word]) => word);
}

const [reasons, phases, nexts] = ["Reason", "StatusPhase", "Next"].map((name) => [
  ...wordsOf(name),
  "from_a_later_release",
]);
const statuses = [
  ...["succeeded", "failed", "unknown", "cancelled"].flatMap((state) =>
    [undefined, ...reasons].map((reason) => ({ state, reason, next: "none" })),
  ),
  ...phases.map((phase) => ({ state: "pending", phase, next: "wait" })),
  ...reasons.map((reason) => ({ state: "pending", phase: "backoff", reason, next: "wait" })),
  ...nexts.filter((next) => !/none|wait|later_release/.test(next)).map((next) => ({ state: "failed", next })),
  ...["waiting", "backoff", "queued"].map((phase) => ({ state: "pending", phase, retryAt: NOW + 3000 })),
  ...[-1, 3e3, 3e5, 3e7, 3e9].map((ms) => ({ state: "failed", next: "try_later", retryAt: NOW + ms })),
];

test("every state, phase, reason and next has a message of its own in each language", (t) => {
  freezeClock(t);
  const messages = ["en", "vi", "th"].flatMap((locale) => statuses.map((status) => messageFor(status, { locale })));
  assert.ok(messages.length > 400);
  assert.equal(new Set(messages).size, messages.length);
  // An SDK would take the last for its own timeout.
  for (const message of messages) assert.doesNotMatch(message, /^$|[{}]|undefined|NaN|timed? ?out/i);
  for (const status of statuses) assert.doesNotMatch(messageFor(status, { locale: "th" }), /[a-z]/i);
});

test("the docs' examples are the real messages", (t) => {
  freezeClock(t);
  const page = readFileSync(new URL("../../docs/frontend.md", import.meta.url), "utf8");
  for (const status of [
    backoff(3000),
    { state: "pending", phase: "checking", reason: "timeout" },
    { state: "succeeded" },
    { state: "succeeded", reason: "incomplete" },
    { state: "failed", reason: "quota_exhausted", next: "check_billing" },
    { state: "unknown", reason: "network", next: "check_status" },
  ]) {
    const message = messageFor(status, { action: "your booking" });
    assert.ok(page.includes(`| ${message} |`), message);
  }
});

test("a wait is rounded up, in a unit that suits it", (t) => {
  freezeClock(t);
  const waits = { 1: "1 s", 90_000: "90 s", 90_001: "2 minutes", 7_200_001: "3 hours", 2_200_000_000: "26 days" };
  for (const [ms, words] of Object.entries(waits)) {
    assert.equal(messageFor(backoff(Number(ms))), `Too many requests. Trying again in ${words}.`);
  }
});

test("no time is named where none is known, or where nothing will be sent then", (t) => {
  freezeClock(t);
  for (const status of [
    ...[0, -5000, NaN, Infinity].map(backoff),
    { state: "failed", reason: "overloaded", next: "try_later" },
    { state: "unknown", next: "check_status", retryAt: NOW + 5000 },
    ...["accepted", "offline", "checking"].map((phase) => ({ state: "pending", phase, retryAt: NOW + 5000 })),
  ]) {
    assert.doesNotMatch(messageFor(status), /\d|NaN|Infinity/);
  }
});

test("a locale is read as people write it", () => {
  const inLocale = (locale) => messageFor({ state: "succeeded" }, { locale });
  for (const locale of ["vi-VN", "VI", "vi_VN.UTF-8", " vi"]) assert.equal(inLocale(locale), inLocale("vi"));
  assert.equal(inLocale("th-TH-u-nu-thai"), "คำขอของคุณสำเร็จแล้ว");
  for (const locale of ["fr", "", "vic", "the", "__proto__"]) assert.equal(inLocale(locale), inLocale("en"));
});

test("an app names the action, and replaces or drops sentences", (t) => {
  freezeClock(t);
  assert.equal(messageFor({ state: "succeeded" }, { action: "đơn $& {wait}" }), "Đơn $& {wait} went through.");
  assert.equal(messageFor({ state: "succeeded" }, { action: "your order" }), "Your order went through.");
  const messages = { "reason.rate_limited": "", "countdown.backoff": "Dans {wait}.", "wait.seconds": "{n} sec" };
  assert.equal(messageFor(backoff(3000), { messages }), "Dans 3 sec.");
});

test("a real status keeps its wording as its countdown runs, and holds nothing from the server", async (t) => {
  freezeClock(t);
  const server = await serve(t, reply(429, { error: { message: "<b>busy</b>" } }, { "retry-after": "600" }));
  const outcome = await new ResilientFetch({ locale: "vi" }).send(server.url, { action: "đơn hàng" });
  const start = "Có quá nhiều yêu cầu. Đơn hàng không thành công.";
  assert.equal(outcome.message, `${start} Hãy thử lại sau 10 phút.`);
  t.mock.timers.setTime(outcome.retryAt - 2000);
  assert.equal(messageFor(outcome), `${start} Hãy thử lại sau 2 giây.`);
  t.mock.timers.tick(2000);
  assert.equal(messageFor(outcome), `${start} Bạn có thể thử lại ngay.`);
});
