// The recipe of docs/chat.md as it is printed: a mock of OpenAI's Responses, the route on Node, and the page in Chromium.

import { after } from "node:test";
import { getRequestListener } from "@hono/node-server";
import { memoryLedger } from "resilient-fetch/server";
import { importRecipe, recipe } from "../docs/blocks.mjs";
import { watchedPage } from "../frontend/page.mjs";
import { listen } from "../server/setup.mjs";
import { SSE, typed } from "../streams/dialects.mjs";
import { launchChromium } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { reply, serve } from "../support/server.mjs";

export const page = await watchedPage({ after }, await launchChromium({ after }));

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

export const bookings = [];
Object.assign(globalThis, {
  AI_SDK_LOG_WARNINGS: false,
  ledger: memoryLedger(),
  signedInUser: async () => "ann",
  bookRoom: async (_, room) => (bookings.push(room), { reference: `R${room}` }),
});
process.env.OPENAI_API_KEY = "none";
const route = await importRecipe("docs/chat.md", "The route");

/** The events of a response, from its output items. */
export const created = typed({ type: "response.created", response: { id: "r", created_at: 1, model: "gpt-5" } });
const completed = typed({ type: "response.completed", response: { usage: { input_tokens: 1, output_tokens: 1 } } });
export const item = (start, end, ...deltas) =>
  [
    { type: "response.output_item.added", item: start },
    ...deltas.map((delta) => ({ item_id: start.id, ...delta })),
    { type: "response.output_item.done", item: { ...start, ...end } },
  ].map((event) => typed({ output_index: 0, ...event }));
export const text = (id, ...words) =>
  item({ type: "message", id }, {}, ...words.map((delta) => ({ type: "response.output_text.delta", delta })));
export const thought = item(
  { type: "reasoning", id: "rs" },
  {},
  { type: "response.reasoning_summary_text.delta", summary_index: 0, delta: "Hm." },
);
export const call = { type: "function_call", id: "fc", call_id: "call", name: "book", arguments: "" };
export const booking = item(
  call,
  { arguments: '{"room":7}', status: "completed" },
  { type: "response.function_call_arguments.delta", delta: '{"room":7}' },
);
export const whole = (...items) => reply(200, [created, ...items.flat(), completed].join(""), SSE);

let chats = 0;

/** `onEvent` is told of each event that a POST is about to carry to the page, and may take the connection over. */
export async function openChat(t, answer, onEvent = () => {}) {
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
