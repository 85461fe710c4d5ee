import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { messageFor, ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { reply, reset, serve } from "../support/server.mjs";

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
  const page = readFileSync(new URL("../../docs/forms.md", import.meta.url), "utf8");
  for (const status of [
    backoff(3000),
    { state: "pending", phase: "checking", reason: "timeout" },
    { state: "succeeded" },
    { state: "succeeded", reason: "incomplete" },
    { state: "failed", reason: "quota_exhausted", next: "check_billing" },
    { state: "unknown", reason: "network", next: "check_status" },
    { state: "failed", reason: "overloaded", next: "try_later", effect: "read" },
    { state: "failed", reason: "network", next: "try_later", possiblyBilled: 2 },
    { state: "pending", phase: "queued", reason: "auth", next: "sign_in" },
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
  const start = "Có quá nhiều yêu cầu. Không tải được đơn hàng.";
  assert.equal(outcome.message, `${start} Hãy thử lại sau 10 phút.`);
  t.mock.timers.setTime(outcome.retryAt - 2000);
  assert.equal(messageFor(outcome), `${start} Hãy thử lại sau 2 giây.`);
  t.mock.timers.tick(2000);
  assert.equal(messageFor(outcome), `${start} Bạn có thể thử lại ngay.`);
});

test("a read is worded as loading, in each language", async (t) => {
  const server = await serve(t, reply(503));
  const shown = [];
  const client = new ResilientFetch({ maxAttempts: 1, onStatus: ({ message }) => shown.push(message) });
  await client.send(server.url, { action: "the report" });
  assert.deepEqual(shown, [
    "Loading the report.",
    "The service is overloaded. We couldn't load the report. Try again later.",
  ]);
  for (const locale of ["en", "vi", "th"]) {
    for (const status of statuses) {
      const read = messageFor({ ...status, effect: "read" }, { locale });
      assert.doesNotMatch(read, /^$|[{}]|undefined|NaN|timed? ?out/i);
      if (status.state !== "failed" || ["check_status", "regenerate"].includes(status.next)) continue;
      assert.notEqual(read, messageFor({ ...status, effect: "write" }, { locale }));
      assert.doesNotMatch(read, /go through|send it|answer was cut/);
    }
  }
});

test("a failed answer says what may have been billed, in the job's store too", async (t) => {
  const server = await serve(t, reset);
  const client = new ResilientFetch({ effect: "generate", action: "your message", backoff: { baseMs: 1 } });
  const start = "The connection failed. We couldn't get an answer to your message.";
  const twice = await client.send(server.url, { method: "POST", jobId: "chat" });
  assert.equal(twice.message, `${start} 2 attempts may have been billed. Try again later.`);
  assert.equal(messageFor(client.job("chat").getSnapshot(), { action: "your message" }), twice.message);
  const once = await client.send(server.url, { method: "POST", maxAttempts: 1 });
  assert.equal(once.message, `${start} One attempt may have been billed. Try again later.`);
});

test("a new answer that is held back has a countdown", (t) => {
  freezeClock(t);
  const cut = { state: "failed", reason: "incomplete", next: "regenerate", retryAt: NOW + 3000 };
  assert.equal(messageFor(cut), "The answer was cut off. Ask for a new answer in 3 s.");
  // As `attach` gives it.
  assert.equal(messageFor({ ...cut, effect: "read" }), messageFor(cut));
  t.mock.timers.tick(3000);
  assert.equal(messageFor(cut), "The answer was cut off. Ask for a new answer.");
});

test("a queue that a 401 has paused says that the job is kept, and what it waits for", async (t) => {
  const server = await serve(t, reply(401));
  const shown = [];
  const client = new ResilientFetch({ action: "your booking", onStatus: ({ message }) => shown.push(message) });
  const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
  t.after(() => queue.stop());
  const { message } = await queue.send(server.url, { method: "POST" });
  assert.equal(message, "You are not signed in. We saved your booking and will go on once you sign in.");
  assert.equal(shown.at(-1), message);
  assert.doesNotMatch(shown.join(), /didn't go through/);
});

test("an app's own plain sentence is not mixed with a built-in variant", () => {
  const messages = { action: "la demande", "state.failed": "{Action} a échoué." };
  for (const facts of [{ effect: "read" }, { possiblyBilled: 2 }]) {
    assert.equal(messageFor({ state: "failed", ...facts }, { messages }), "La demande a échoué.");
  }
  const closer = { ...messages, "state.failed.billed": "{billed} essais facturés." };
  assert.equal(messageFor({ state: "failed", possiblyBilled: 2 }, { messages: closer }), "2 essais facturés.");
});
