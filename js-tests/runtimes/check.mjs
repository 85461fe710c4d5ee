// The fault server of scenarios.mjs, and what each scenario must give.

import assert from "node:assert/strict";
import { chat, overloaded } from "../streams/dialects.mjs";
import { closedPort, events, hang, ok, partly, reply, reset, serve } from "../support/server.mjs";

const echo = (call, response) =>
  reply(200, call.body, { "content-type": call.headers["content-type"] ?? "text/plain" })(call, response);

// What the server does, what the scenario must return, and how many requests must arrive.
const cases = {
  reset: [[reset], ["unknown", "network", 1], 1],
  stillRunning: [[hang, reply(409), ok], ["succeeded", null, 3], 3],
  lookedUp: [[reset, reply(404), ok], ["succeeded", null, 1], 3],
  quota: [
    [reply(429, { error: { code: "insufficient_quota" } })],
    ["failed", "quota_exhausted", 1, "insufficient_quota", true],
    1,
  ],
  waits: [[reply(429, "", { "retry-after": "0.2" }), reply(503), reply(204)], ["succeeded", null, 3], 3],
  longWait: [[reply(429, "", { "retry-after": "2200000" })], true, 1],
  stalledBody: [[partly(200, "{")], true, 1],
  abortInWait: [[reply(429, "", { "retry-after": "3" })], true, 1],
  request: [[reply(429), echo], "room=12", 2],
  form: [[reply(429), echo], "12", 2],
  bodies: [[ok], [{ ok: true }, { ok: true }, { ok: true }], 3],
  badHeader: [[ok], "TypeError", 0],
  detached: [[ok], 200, 1],
  stream: [[events(overloaded), events(chat[0])], ["failed", "incomplete", 2, "message", "ResilientFetchError"], 2],
};

/** Serves the faults and `pages`, and checks what `run(url, closedUrl)` resolves with. */
export async function check(t, run, pages = () => reply(404)) {
  const arrived = Object.fromEntries(Object.keys(cases).map((name) => [name, 0]));
  const server = await serve(t, (call, response) => {
    // A browser or Deno would resend a POST that was reset on a reused connection.
    response.setHeader("connection", "close");
    const name = call.url.slice(1).split("?")[0];
    const script = cases[name]?.[0];
    (script ? script[Math.min(arrived[name]++, script.length - 1)] : pages(name))(call, response);
  });
  const results = await run(server.url, await closedPort());
  const column = (index) => Object.fromEntries(Object.entries(cases).map(([name, row]) => [name, row[index]]));
  assert.deepEqual(results, { unreachable: ["failed", "network", 4], ...column(1) });
  assert.deepEqual(arrived, column(2));
}
