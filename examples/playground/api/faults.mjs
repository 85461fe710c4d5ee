// What goes wrong in each scene. A fault stands between the page and the handler, as a gateway or a network does.

import { event, refusal } from "./responses.mjs";
import { until } from "./until.mjs";

/**
 * @typedef {import("./routes.mjs").Call} Call
 * @typedef {(call: Call, handle: () => Promise<Response>) => Response | Promise<Response>} Fault
 */

const WORDS_BEFORE_BREAK = 6;

/** @type {(call: Call, durationMs: number) => number} */
const secondsLeft = ({ tally }, durationMs) => Math.ceil((tally.firstCallAt + durationMs - Date.now()) / 1000);

/** @type {Fault} */
const none = (_, handle) => handle();

/**
 * Lets the first answer run for a few words, and then gives what `ending` gives.
 * @type {(ending: (call: Call) => string | Promise<string>) => Fault}
 */
const breakFirstAnswer = (ending) => async (call, handle) => {
  const isFirst = call.request.method === "POST" && call.tally.calls === 1;
  const response = await handle();
  if (!isFirst || !response.ok) return response;

  async function* firstWords() {
    let words = 0;
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      for (const part of text.split(/(?<=\n\n)/)) {
        yield part;
        if (part.includes("data:") && ++words === WORDS_BEFORE_BREAK) return yield await ending(call);
      }
    }
  }
  return new Response(ReadableStream.from(firstWords()).pipeThrough(new TextEncoderStream()), response);
};

/** @type {Record<string, Fault>} */
export const FAULTS = {
  none,
  // The form, the page's network and the booking handler play these three.
  input: none,
  offline: none,
  long: none,

  async silent({ request }, handle) {
    const response = await handle();
    return request.method === "POST" && response.ok ? new Promise(() => {}) : response;
  },
  async crash(_, handle) {
    const response = await handle().catch(() => undefined);
    return !response || response.status === 500 ? refusal(502, "bad_gateway") : response;
  },
  outage: (call, handle) => (secondsLeft(call, call.timing.outageMs) > 0 ? refusal(502, "bad_gateway") : handle()),
  rate(call, handle) {
    const seconds = secondsLeft(call, call.timing.rateLimitMs);
    return seconds > 0 ? refusal(429, "rate_limit_exceeded", { "retry-after": `${seconds}` }) : handle();
  },
  quota: () => refusal(429, "insufficient_quota"),
  token({ request, tally, tokens }, handle) {
    const token = request.headers.get("authorization")?.replace(/^Bearer /, "");
    if (tally.calls === 1) tokens.delete(token);
    return tokens.has(token) ? handle() : refusal(401, "token_expired");
  },
  failover: ({ region }, handle) => (region === "primary" ? refusal(529, "overloaded") : handle()),

  cut: breakFirstAnswer(() => ""),
  throttled: breakFirstAnswer(({ timing }) =>
    event({ error: { code: "rate_limit_exceeded" }, retry_after: timing.rateLimitMs / 1000 }),
  ),
  resume: breakFirstAnswer(async ({ timing }) => {
    const stalledAt = Date.now();
    await until(() => Date.now() - stalledAt >= timing.stallMs);
    throw new Error("The connection drops");
  }),
};
