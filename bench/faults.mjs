import { setTimeout as sleep } from "node:timers/promises";
import { events, hang, ok, partly, reply, reset, serve } from "../js-tests/support/server.mjs";
import { forEachClient, load, NAMES } from "./clients/index.mjs";
import { table } from "./report.mjs";

const DEADLINE_MS = 5000;
const post = { method: "POST", body: "{}" };
const cutChat = events('data: {"choices":[{"index":0,"delta":{"content":"Pay 10"},"finish_reason":null}]}\n\n');

/** @typedef {{ end: "done" | "gave up" | "late", calls: { at: number }[] }} Result */
/** @type {(result: Result) => boolean} */
const isDone = ({ end }) => end === "done";
/** @type {(result: Result) => boolean} */
const stopsAtOnce = ({ end, calls }) => end === "gave up" && calls.length === 1;
/** @type {(result: Result) => boolean} */
const givesUp = ({ end }) => end === "gave up";
/** @type {(result: Result) => boolean} */
const waited = (result) => isDone(result) && result.calls[1].at - result.calls[0].at >= 1990;

/** @type {[title: string, script: Function[], isRight: (result: Result) => boolean, init?: RequestInit][]} */
const FAULTS = [
  ["GET: 503, then 200", [reply(503), ok], isDone],
  ["GET: reset, then 200", [reset, ok], isDone],
  ["GET: 400 is not retried", [reply(400)], stopsAtOnce],
  ["GET: `Retry-After: 2` is obeyed", [reply(429, "", { "retry-after": "2" }), ok], waited],
  ["GET: a wait past the deadline ends the job", [reply(429, "", { "retry-after": "3600" })], stopsAtOnce],
  ["GET: a spent quota is not retried", [reply(429, { error: { code: "insufficient_quota" } })], stopsAtOnce],
  ["GET: silence ends by the deadline", [hang], givesUp],
  ["GET: a stalled body ends by the deadline", [partly(200, "{")], givesUp],
  ["GET: a cut chat stream is no success", [cutChat], givesUp],
  ["POST: 429, then 200", [reply(429), ok], isDone, post],
  ["POST: saved then reset is sent once", [reset], stopsAtOnce, post],
  ["POST: saved then 500 is sent once", [reply(500)], stopsAtOnce, post],
];

/** @type {(name: string, retryWrites: boolean) => Promise<boolean[]>} */
async function play(name, retryWrites) {
  const make = await load(name);
  return Promise.all(
    FAULTS.map(async ([, script, isRight, init]) => {
      const server = await serve(undefined, ...script);
      const call = make({ deadlineMs: DEADLINE_MS, retryWrites })(server.url, init).then(
        () => "done",
        () => "gave up",
      );
      const end = await Promise.race([call, sleep(DEADLINE_MS + 500, "late")]);
      server.close();
      return isRight({ end, calls: server.calls });
    }),
  );
}

export default async function faults() {
  const results = await forEachClient((name) => Promise.all([play(name, false), play(name, true)]));
  const mark = (/** @type {boolean} */ off, /** @type {boolean} */ on) =>
    off === on ? (on ? "yes" : "no") : `with POST retries ${on ? "on" : "off"}`;
  const rows = FAULTS.map(([title], index) => [title, ...results.map(([off, on]) => mark(off[index], on[index]))]);
  const best = results.map((settings) => `**${Math.max(...settings.map((passes) => passes.filter(Boolean).length))}**`);
  return table(["Fault", ...NAMES], [...rows, [`Right, of ${FAULTS.length}, at the better setting`, ...best]]);
}
