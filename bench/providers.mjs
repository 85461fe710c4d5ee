// How AI providers charge, refuse and report. Times are in seconds, on the virtual clock.

/** @typedef {{ input: number, maxTokens: number, output: number, takes: number }} Usage A call as its provider counts it. */
/** @typedef {{ status: number, headers?: Record<string, string>, body?: object, wait?: number }} Reply */
/**
 * @typedef {object} Provider
 * @property {(now: number, usage: Usage) => Reply} serve
 * @property {() => number} shareUsed Of the tightest allowance, up to the last call that was taken.
 */

/** It holds a minute's worth, refills continuously, and starts full. */
export class Allowance {
  #at = 0;
  used = 0;
  lastTaken = 0;

  constructor(/** @type {number} */ limit) {
    this.limit = limit;
    this.level = limit;
  }

  /** @type {(now: number, amount: number) => number} The seconds until it holds `amount`. */
  waitFor(now, amount) {
    [this.level, this.#at] = [Math.min(this.limit, this.level + ((now - this.#at) * this.limit) / 60), now];
    return Math.max(0, ((amount - this.level - 1e-6) * 60) / this.limit);
  }

  take(/** @type {number} */ amount) {
    [this.level, this.used, this.lastTaken] = [this.level - amount, this.used + amount, this.#at];
  }

  get untilFull() {
    return ((this.limit - this.level) * 60) / this.limit;
  }

  shareOf(used = this.used, until = this.lastTaken) {
    return used / (this.limit * (1 + until / 60));
  }
}

/** @type {(limits: { tokens: number, requests: number }, reports?: "truly" | "nothing" | "junk") => Provider} */
export function openAi(limits, reports = "truly") {
  const [tokens, requests] = [new Allowance(limits.tokens), new Allowance(limits.requests)];
  return {
    serve(now, { input, maxTokens }) {
      const charge = Math.max(input, maxTokens);
      const waitMs = Math.ceil(1000 * Math.max(tokens.waitFor(now, charge), requests.waitFor(now, 1)));
      // A refused call counts as a request.
      if (requests.level >= 1 || !waitMs) requests.take(1);
      if (!waitMs) tokens.take(charge);
      /** @type {Record<string, string>} */
      const headers = waitMs ? { "retry-after-ms": `${waitMs}`, "retry-after": `${Math.ceil(waitMs / 1000)}` } : {};
      for (const [unit, { limit, level, untilFull }] of Object.entries(
        reports === "nothing" ? {} : { tokens, requests },
      )) {
        const isJunk = reports === "junk";
        headers[`x-ratelimit-limit-${unit}`] = isJunk ? "-1" : `${limit}`;
        headers[`x-ratelimit-remaining-${unit}`] = isJunk ? "-1" : `${Math.floor(Math.max(0, level))}`;
        headers[`x-ratelimit-reset-${unit}`] = isJunk ? "0" : `${untilFull.toFixed(3)}s`;
      }
      return { status: waitMs ? 429 : 200, headers, wait: waitMs / 1000 };
    },
    shareUsed: () => Math.max(tokens.shareOf(), requests.shareOf()),
  };
}

/**
 * It charges the real output once the answer is written, which can leave a debt.
 * @type {(limits: { input: number, output: number, requests: number }) => Provider}
 */
export function anthropic(limits) {
  const [input, output, requests] = [limits.input, limits.output, limits.requests].map((it) => new Allowance(it));
  let written = 0;
  return {
    serve(now, usage) {
      const wait = Math.ceil(
        Math.max(input.waitFor(now, usage.input), output.waitFor(now, 1), requests.waitFor(now, 1)),
      );
      /** @type {Record<string, string>} */
      const headers = { date: new Date().toUTCString(), ...(wait && { "retry-after": `${wait}` }) };
      if (!wait) {
        input.take(usage.input);
        requests.take(1);
        written += usage.output;
        setTimeout(() => {
          output.waitFor(performance.now() / 1000, 0);
          output.take(usage.output);
        }, 1000 * usage.takes);
      }
      const all = { "input-tokens": input, "output-tokens": output, requests };
      for (const [unit, { limit, level, untilFull }] of Object.entries(all)) {
        const step = unit === "requests" ? 1 : 1000;
        const fullAt = new Date(1000 * Math.ceil(Date.now() / 1000 + untilFull));
        headers[`anthropic-ratelimit-${unit}-limit`] = `${limit}`;
        headers[`anthropic-ratelimit-${unit}-remaining`] = `${Math.round(Math.max(0, level) / step) * step}`;
        headers[`anthropic-ratelimit-${unit}-reset`] = fullAt.toISOString();
      }
      return { status: wait ? 429 : 200, headers, wait };
    },
    shareUsed: () => Math.max(input.shareOf(), output.shareOf(written, input.lastTaken)),
  };
}

/** @type {(now: number) => Reply} Its delay is in the body, and is rounded down. */
export function geminiRefusal(now) {
  const wait = Math.floor(60 - (now % 60));
  const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${wait}s` }];
  return { status: 429, body: { error: { code: 429, status: "RESOURCE_EXHAUSTED", details } }, wait };
}

/** @type {(limit: number) => Provider} Input tokens, reset each minute, with no headers. */
export function gemini(limit) {
  /** @type {number[]} */
  const byMinute = [];
  return {
    serve(now, { input }) {
      const minute = Math.floor(now / 60);
      const total = (byMinute[minute] ?? 0) + input;
      if (total > limit) return geminiRefusal(now);
      byMinute[minute] = total;
      return { status: 200 };
    },
    // The last minute is left out, as the batch ran out in it.
    shareUsed() {
      const whole = byMinute.length > 1 ? byMinute.slice(0, -1) : byMinute;
      return whole.reduce((sum, used) => sum + used, 0) / (limit * whole.length);
    },
  };
}

/** @type {(seconds: number) => Provider} One call in any `seconds`, with a true `Retry-After`. */
export function oneAtATime(seconds) {
  /** @type {number[]} */
  const taken = [];
  return {
    serve(now) {
      const wait = Math.ceil((taken.at(-1) ?? -Infinity) + seconds - now - 1e-6);
      if (wait > 0) return { status: 429, headers: { "retry-after": `${wait}` }, wait };
      taken.push(now);
      return { status: 200 };
    },
    shareUsed: () => taken.length / (1 + (taken[taken.length - 1] - taken[0]) / seconds),
  };
}
