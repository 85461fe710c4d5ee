// Runs each step of docs/tutorial.md as it is printed: its page in Chromium, and its server behind a faulty gateway.

import assert from "node:assert/strict";
import { request } from "node:http";
import { after, test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import { HTTPException } from "hono/http-exception";
import { openPage } from "../frontend/page.mjs";
import { listen } from "../server/setup.mjs";
import { launchChromium } from "../support/browser.mjs";
import { until } from "../support/expect.mjs";
import { end, hang, reply, reset } from "../support/server.mjs";
import { importRecipe, recipe } from "./blocks.mjs";

const PAGE = "docs/tutorial.md";
const browser = await launchChromium({ after });

/** Sends a call on to the app, and gives its answer to `onAnswer`. */
const forward = ({ app, url, method, headers, body }, onAnswer) =>
  request(app + url, { method, headers, agent: false }, onAnswer).end(body);

function relay(call, response) {
  call.upstream = forward(call, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
  call.upstream.on("error", () => response.destroy());
  response.on("close", () => call.upstream.destroy());
}

/** The app does its work, and the page gets `fault` in place of the answer. */
const answerLost = (fault) => (call, response) =>
  forward(call, (answer) => answer.resume().on("end", () => fault(call, response)));

/** Opens a step's page. The gateway meets the first calls with `faults`, and relays the rest. */
async function open(t, { html, server, script }, ...faults) {
  const app = await listen(t, getRequestListener((await importRecipe(PAGE, server)).app.fetch));
  const api = (call, response) => (faults.shift() ?? relay)(Object.assign(call, { app, response }), response);
  const { page, apiCalls } = await openPage(t, browser, recipe(PAGE, script), { body: recipe(PAGE, html), api });
  return {
    page,
    apiCalls,
    methods: () => apiCalls().map(({ method }) => method),
    press: (name) => page.getByRole("button", { name }).click(),
    says: (text) => page.locator("output", { hasText: text }).waitFor(),
  };
}

globalThis.signedInUser = () => "guest";

// As a string, it would also match "Checking whether your booking went through."
const BOOKED = /^Your booking went through/;
const BARE_FORM = { html: "A booking form", server: "The booking server", script: "1. Book with bare `fetch`" };
const SAFE_FORM = { ...BARE_FORM, script: "2. Retry only when it is safe" };
const LAST_FORM = { ...BARE_FORM, server: "3. Make the server book once", script: "4. Give the booking one id" };

async function openForm(t, step, ...faults) {
  const rooms = [];
  globalThis.saveBooking = async (room) => ({ id: rooms.push(room) });
  return { rooms, ...(await open(t, step, ...faults)) };
}

test("step 1: a lost answer books twice", async (t) => {
  const { press, says, rooms } = await openForm(t, BARE_FORM, answerLost(reply(504)));
  await press("Book");
  await says("Booked.");
  assert.deepEqual(rooms, ["12", "12"]);
});

test("step 2: a 429 is retried, a lost answer is unknown, and a second click still books twice", async (t) => {
  const limited = reply(429, "", { "retry-after-ms": "10" });
  const { press, says, rooms, methods } = await openForm(t, SAFE_FORM, limited, answerLost(reply(504)));
  await press("Book");
  await says("The server took too long. We couldn't confirm your booking. Don't send it again yet.");
  assert.deepEqual([methods(), rooms], [["POST", "POST"], ["12"]]);
  await press("Book");
  await says(BOOKED);
  assert.deepEqual(rooms, ["12", "12"]);
});

for (const [name, fault, expected] of [
  ["an answer lost to a 504", answerLost(reply(504)), ["POST", "GET"]],
  // Chromium may resend this one by itself.
  ["an answer lost to a dropped connection", answerLost(reset)],
  ["a lost request", reply(504), ["POST", "GET", "GET", "POST"]],
]) {
  test(`step 4: ${name} books once`, async (t) => {
    const { press, says, rooms, methods } = await openForm(t, LAST_FORM, fault);
    await press("Book");
    await says(BOOKED);
    assert.deepEqual(rooms, ["12"]);
    if (expected) assert.deepEqual(methods(), expected);
  });
}

test("step 4: after a lost request and a refusal, another room is booked, and the lost request is not", async (t) => {
  const { page, press, says, rooms, apiCalls } = await openForm(t, LAST_FORM, reply(502));
  const save = globalThis.saveBooking;
  globalThis.saveBooking = () => Promise.reject(new HTTPException(400, { message: "Sold out" }));
  await press("Book");
  await says("Your booking didn't go through.");
  globalThis.saveBooking = save;
  const late = await new Promise((resolve) => forward(apiCalls()[0], resolve));
  await page.getByRole("textbox").fill("14");
  await press("Book");
  await says(BOOKED);
  assert.deepEqual([late.resume().statusCode, rooms], [428, ["14"]]);
});

test("step 4: a double click makes one request", async (t) => {
  const { page, says, rooms, methods, apiCalls } = await openForm(t, LAST_FORM, hang);
  await page.getByRole("button").dblclick();
  await until(() => apiCalls().length > 0);
  relay(apiCalls()[0], apiCalls()[0].response);
  await says(BOOKED);
  assert.deepEqual([methods(), rooms], [["POST"], ["12"]]);
});

test("step 4: a reload before the answer finds the booking", async (t) => {
  const { promise: saved, resolve } = Promise.withResolvers();
  const { page, press, says, rooms, methods } = await openForm(t, LAST_FORM, answerLost(resolve));
  await press("Book");
  await saved;
  await page.reload();
  await says(BOOKED);
  await page.locator("form").waitFor({ state: "hidden" });
  assert.deepEqual([methods(), rooms], [["POST", "GET"], ["12"]]);
});

test("step 4: after a reload before the request arrives, another click and the late request book once", async (t) => {
  const { page, press, says, rooms, apiCalls } = await openForm(t, LAST_FORM, hang);
  await press("Book");
  await until(() => apiCalls().length > 0);
  await page.reload();
  await says("Your booking didn't go through.");
  await press("Book");
  await says(BOOKED);
  const late = await new Promise((resolve) => forward(apiCalls()[0], resolve));
  assert.deepEqual([late.resume().headers["idempotent-replayed"], rooms], ["true", ["12"]]);
});

const [HALF, REST] = ["Yes, and it is", " closed in winter."];
const BARE_CHAT = { html: "A chat", server: "The chat server", script: "5. Stream with bare `fetch`" };
const SAFE_CHAT = { ...BARE_CHAT, script: "6. Notice a cut" };
const LAST_CHAT = { ...BARE_CHAT, server: "7. Keep the answer on the server", script: "8. Resume it in the page" };

const chunk = (choice) => `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;

const hasEnded = (page) => page.getByRole("button", { name: "Ask", disabled: false }).waitFor();

/** Asks, and waits until the page shows half of the answer. The model says the rest after `goOn`. */
async function askHalf(t, step, ...faults) {
  const [signals, { promise: mayGoOn, resolve: goOn }] = [[], Promise.withResolvers()];
  async function* words() {
    yield chunk({ delta: { content: HALF } });
    await mayGoOn;
    yield `${chunk({ delta: { content: REST }, finish_reason: "stop" })}data: [DONE]\n\n`;
  }
  globalThis.askModel = async (_, signal) => {
    signals.push(signal);
    const body = ReadableStream.from(words()).pipeThrough(new TextEncoderStream());
    return new Response(body, { headers: { "content-type": "text/event-stream" } });
  };
  t.after(goOn);
  const chat = await open(t, step, ...faults);
  const hasHalf = () => chat.page.locator("article", { hasText: HALF }).waitFor();
  await chat.press("Ask");
  await hasHalf();
  const cut = (how) => how(undefined, chat.apiCalls().at(-1).response);
  return { ...chat, signals, goOn, hasHalf, cut, answer: () => chat.page.locator("article").textContent() };
}

test("step 5: half an answer passes for whole, and a reload loses it", async (t) => {
  const { page, says, cut, answer } = await askHalf(t, BARE_CHAT);
  cut(end);
  await says("Done.");
  assert.equal(await answer(), HALF);
  await page.reload();
  assert.equal(await answer(), "");
});

test("step 6: a failure before the first word is retried, and a cut after it is told", async (t) => {
  const { says, cut, answer, methods } = await askHalf(t, SAFE_CHAT, reply(503, "", { "retry-after-ms": "10" }));
  cut(end);
  await says("The answer was cut off.");
  assert.deepEqual([await answer(), methods()], [HALF, ["POST", "POST"]]);
});

test("step 8: the answer is whole after a close, a reset and a reload, and the model is asked once", async (t) => {
  const { page, cut, goOn, hasHalf, answer, methods, apiCalls, signals } = await askHalf(t, LAST_CHAT);
  const isReading = (count) => until(() => apiCalls().length >= count && apiCalls().at(-1).response.headersSent);
  cut(end);
  await isReading(2);
  await page.reload();
  await hasHalf();
  cut(reset);
  goOn();
  await hasEnded(page);
  assert.deepEqual([await answer(), signals.length], [HALF + REST, 1]);
  assert.deepEqual(new Set(methods().slice(1)), new Set(["GET"]));
});

test("step 8: Stop aborts the model", async (t) => {
  const { page, press, answer, signals } = await askHalf(t, LAST_CHAT);
  await press("Stop");
  await hasEnded(page);
  await until(() => signals[0].aborted);
  assert.equal(await answer(), HALF);
});
