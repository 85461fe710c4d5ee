// The recipe of docs/chat.md as it is printed: a mock of OpenAI's Responses, the route on Node, and the page in Chromium.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { messageFor } from "resilient-fetch";
import { memoryLedger } from "resilient-fetch/server";
import { importRecipe, recipe } from "../docs/blocks.mjs";
import { watchedPage } from "../frontend/page.mjs";
import { listen } from "../server/setup.mjs";
import { SSE, typed } from "../streams/dialects.mjs";
import { launchChromium } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { until } from "../support/expect.mjs";
import { after as later, events, reply, reset, serve } from "../support/server.mjs";

const page = await watchedPage({ after }, await launchChromium({ after }));

const script = await bundle("", {
  stdin: {
    contents: `${recipe("docs/chat.md", "The page")}
      import { createRoot } from "react-dom/client";
      const save = (messages) => sessionStorage.setItem("messages", JSON.stringify(messages));
      const saved = JSON.parse(sessionStorage.getItem("messages") ?? "[]");
      createRoot(document.querySelector("main")).render(<Chat id={location.search} saved={saved} save={save} />);`,
    loader: "tsx",
    resolveDir: import.meta.dirname,
  },
  jsx: "automatic",
  minify: true,
  define: { "process.env.NODE_ENV": '"production"' },
});

const bookings = [];
Object.assign(globalThis, {
  AI_SDK_LOG_WARNINGS: false,
  ledger: memoryLedger(),
  signedInUser: async () => "ann",
  bookRoom: async (_, room) => (bookings.push(room), { reference: `R${room}` }),
});
process.env.OPENAI_API_KEY = "none";
const route = await importRecipe("docs/chat.md", "The route");

/** The events of a response, from its output items. */
const created = typed({ type: "response.created", response: { id: "r", created_at: 1, model: "gpt-5" } });
const completed = typed({ type: "response.completed", response: { usage: { input_tokens: 1, output_tokens: 1 } } });
const item = (start, end, ...deltas) =>
  [
    { type: "response.output_item.added", item: start },
    ...deltas.map((delta) => ({ item_id: start.id, ...delta })),
    { type: "response.output_item.done", item: { ...start, ...end } },
  ].map((event) => typed({ output_index: 0, ...event }));
const text = (id, ...words) =>
  item({ type: "message", id }, {}, ...words.map((delta) => ({ type: "response.output_text.delta", delta })));
const thought = item(
  { type: "reasoning", id: "rs" },
  {},
  { type: "response.reasoning_summary_text.delta", summary_index: 0, delta: "Hm." },
);
const call = { type: "function_call", id: "fc", call_id: "call", name: "book", arguments: "" };
const booking = item(
  call,
  { arguments: '{"room":7}', status: "completed" },
  { type: "response.function_call_arguments.delta", delta: '{"room":7}' },
);
const whole = (...items) => reply(200, [created, ...items.flat(), completed].join(""), SSE);

let chats = 0;

/** `onEvent` is told of each event that a POST is about to carry to the page, and may take the connection over. */
async function openChat(t, answer, onEvent = () => {}) {
  const model = await serve(t, ...[answer].flat());
  const serveRoute = getRequestListener(
    (request) => {
      process.env.OPENAI_BASE_URL = model.url;
      return route[request.method](request);
    },
    { overrideGlobalObjects: false },
  );
  const url = await listen(t, (request, response) => {
    if (request.url === "/app.js") return reply(200, script, { "content-type": "text/javascript" })(request, response);
    if (request.url !== "/api/chat") {
      const html = '<link rel="icon" href="data:,"><main></main><script type="module" src="/app.js"></script>';
      return reply(200, html, { "content-type": "text/html; charset=utf-8" })(request, response);
    }
    if (request.method === "POST") meddle(response, () => onEvent(response));
    serveRoute(request, response);
  });
  await page.evaluate(() => window.origin !== "null" && sessionStorage.clear());
  await page.goto(`${url}/?chat-${++chats}`);
  await page.getByLabel("Message").fill("A room, please");
  await page.getByRole("button", { name: "Send" }).click();
  return model;
}

function meddle(response, onEvent) {
  const [write, end] = [response.write.bind(response), response.end.bind(response)];
  let isTaken = false;
  response.write = (bytes) => {
    for (const event of Buffer.from(bytes)
      .toString()
      .split(/(?<=\n\n)/)) {
      isTaken ||= event.includes("data:") && Boolean(onEvent());
      if (!isTaken) write(event);
    }
    return true;
  };
  response.end = (bytes) => (bytes && response.write(bytes), isTaken || end());
}

describe("each cause reaches the page, with its button", () => {
  const soon = { "retry-after": "0.01" };
  const coded = (code, more) => ({ error: { code, type: "error", message: "The provider's own words", ...more } });
  // The reason; the provider's answer; the button and the calls before the first word.
  const causes = [
    ["quota_exhausted", reply(429, coded("insufficient_quota")), "Check billing", 1],
    ["rate_limited", reply(429, coded("rate_limit_exceeded"), soon), "Try again", 4],
    ["overloaded", reply(529, coded("overloaded"), soon), "Try again", 4],
    ["timeout", reply(504, "", soon), "Try again", 4],
    ["network", reset, "Try again", 2],
    ["server_error", reply(500, coded("server_error"), soon), "Try again", 4],
    ["server_error", reply(401, coded("invalid_api_key")), "Try again", 1],
    ["too_large", reply(413), "Edit", 1],
    ["forbidden", reply(403), undefined, 1],
    ["not_found", reply(404, coded("model_not_found")), "Edit", 1],
    ["conflict", reply(409), "Edit", 1],
    ["key_conflict", reply(400, coded("idempotency_error")), "Check status", 1],
    ["invalid_request", reply(400, coded("context_length_exceeded")), "Edit", 1],
    ["rejected", reply(400, coded("prohibited_content")), "Edit", 1],
  ];
  const sentenceFor = (reason) => messageFor({ state: "failed", reason, next: "none" }).split(/(?<=\.) /)[0];

  async function assertShows(reason, button) {
    await page.waitForFunction(() => document.querySelector("resilient-status").status?.state === "failed");
    const message = await page.locator("[part=message]").textContent();
    assert.ok(message.startsWith(sentenceFor(reason)), message);
    const buttons = await page.locator("resilient-status").getByRole("button").allTextContents();
    assert.deepEqual(buttons, button ? [button] : []);
  }

  for (const [index, [reason, refusal, button, calls]] of causes.entries()) {
    test(`${index}: ${reason}, before the first word`, async (t) => {
      t.mock.method(console, "error", () => {});
      const model = await openChat(t, refusal);
      await assertShows(reason, button);
      assert.equal(model.calls.length, calls);
    });

    test(`${index}: ${reason}, after it`, async (t) => {
      t.mock.method(console, "error", () => {});
      // A tool that does not exist needs no approval, so the route asks the model again in the same turn.
      const first = whole(
        text("a", "One "),
        item({ ...call, name: "other" }, { arguments: "{}", status: "completed" }),
      );
      const model = await openChat(t, [first, refusal]);
      await assertShows(reason, button === "Try again" ? "Regenerate" : button);
      assert.deepEqual([await page.locator("p").nth(1).textContent(), model.calls.length], ["One ", 2]);
    });
  }

  const start = created + text("a", "One ").slice(0, 2).join("");
  const failure = (code) => (_, response) =>
    response.end(typed({ type: "error", sequence_number: 3, error: coded(code).error }));
  for (const [reason, next, button] of [
    ["incomplete", reset, "Regenerate"],
    ["overloaded", failure("server_is_overloaded"), "Regenerate"],
    ["quota_exhausted", failure("insufficient_quota"), "Check billing"],
  ]) {
    test(`${reason}, in mid-stream`, async (t) => {
      t.mock.method(console, "error", () => {});
      const model = await openChat(t, events(start, later(100, next)));
      await assertShows(reason, button);
      assert.deepEqual([await page.locator("p").nth(1).textContent(), model.calls.length], ["One ", 1]);
    });
  }
});

describe("a turn with text, reasoning, a tool, an approval and more text", () => {
  const answer = (request, response) =>
    (`${request.body}`.includes("function_call_output")
      ? whole(text("b", "It is ", "booked."))
      : whole(thought, text("a", "Let me ", "book it. "), booking))(request, response);

  /** The assistant's messages at the end, less the ids that each run draws anew. */
  async function play(t, onEvent) {
    bookings.length = 0;
    let interruption;
    const model = await openChat(t, answer, (response) => {
      const interrupt = onEvent();
      if (interrupt) interruption = sleep(100).then(() => interrupt(response));
      return interrupt;
    });
    const isIdle = () =>
      page.evaluate(() => !Object.keys(sessionStorage).some((key) => key.includes(".turn"))).catch(() => false);
    await page.getByRole("button", { name: "Approve" }).waitFor();
    await until(isIdle);
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("booked.").waitFor();
    await until(isIdle);
    await interruption;
    assert.deepEqual([bookings, model.calls.length], [[7], 2]);
    const stored = await page.evaluate(() => sessionStorage.getItem("messages"));
    return JSON.parse(stored, (key, value) => (key === "id" && value.length > 8 ? "drawn" : value));
  }

  const interruptions = { cut: (response) => response.destroy(), reloaded: () => page.reload() };
  for (const [name, interrupt] of Object.entries(interruptions)) {
    test(`${name} at each event, it ends as the same message`, async (t) => {
      let count = 0;
      const unbroken = await play(t, () => void count++);
      const types = unbroken[1].parts.map(({ type }) => type);
      assert.deepEqual(types, ["step-start", "reasoning", "text", "tool-book", "step-start", "text"]);
      t.diagnostic(`${count} events`);
      for (let at = 0; at < count; at++) {
        let seen = 0;
        assert.deepEqual(await play(t, () => seen++ === at && interrupt), unbroken, `event ${at}`);
      }
    });
  }
});
