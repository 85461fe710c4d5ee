import { callerMistake } from "../core/mistake.js";
import { FIRST_HOP } from "../driver/rejection.js";
import { isStep, play, type Step } from "./step.js";

type Fault = (request: Request) => Response | Promise<Response>;

export interface HeldStep extends Fault {
  /** Lets the requests that are held go on, and any that come later. */
  release(): void;
}

interface Faults {
  /** The connection is refused, so nothing was sent. */
  readonly refused: Fault;
  /** The connection drops once the request has left. A write becomes `unknown`. */
  readonly lostAnswer: Fault;
  /** No answer ever comes. */
  readonly hang: Fault;
  /** A 429 that asks for this wait. Default 1000. */
  rateLimited(ms?: number): Fault;
  /** A 503 that says the request was not acted on. */
  readonly overloaded: Fault;
  /** A 429 that says that the quota is spent. */
  readonly quota: Fault;
  /** A 401. */
  readonly signedOut: Fault;
  /** A 200 whose JSON stops part way. */
  readonly cutBody: Fault;
  /** An event stream that is cut after these events. Each is the data of one, as text or a value for JSON. */
  cutStream(events?: readonly unknown[]): Fault;
  /** A 202, which leaves a job `pending`. */
  readonly accepted: Fault;
  /** `step`, once `release` has been called. */
  held(step: Step): HeldStep;
}

/** As Node's `fetch` rejects. */
function networkError(code: string): TypeError {
  return Object.assign(new TypeError("fetch failed", { cause: { code } }), { [FIRST_HOP]: true });
}

function refusal(status: number, code: string, headers: Record<string, string> = {}): Fault {
  return () => Response.json({ error: { code } }, { status, headers });
}

function cutAfter(text: string, type: string): Fault {
  const source: UnderlyingDefaultSource<Uint8Array> = {
    start: (controller) => controller.enqueue(new TextEncoder().encode(text)),
    // An error discards what is queued, so it must wait for a read.
    pull: (controller) => controller.error(networkError("ECONNRESET")),
  };
  return () => new Response(new ReadableStream(source, { highWaterMark: 0 }), { headers: { "content-type": type } });
}

function frame(event: unknown): string {
  const data = typeof event === "string" ? event : JSON.stringify(event);
  return `data: ${data.split(/\r\n?|\n/).join("\ndata: ")}\n\n`;
}

function rateLimited(ms: number = 1000): Fault {
  // Listed without being called, it would be given the request.
  if (typeof ms === "object") return rateLimited();
  if (!Number.isFinite(ms) || ms < 0) throw callerMistake("rateLimited needs a number of milliseconds, 0 or more");
  return refusal(429, "rate_limit_exceeded", { "retry-after": `${Math.ceil(ms / 1000)}`, "retry-after-ms": `${ms}` });
}

function held(step: Step): HeldStep {
  if (!isStep(step)) throw callerMistake("held needs a Response, a function or a fault");
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  return Object.assign((request: Request) => released.then(() => play(step, request)), { release });
}

/** Steps for `scriptedFetch` that fail as networks and servers do. None of them sets a timer. */
export const faults: Faults = {
  refused: () => Promise.reject(networkError("ECONNREFUSED")),
  lostAnswer: () => Promise.reject(networkError("ECONNRESET")),
  hang: () => new Promise(() => {}),
  rateLimited,
  overloaded: refusal(503, "overloaded", { "retry-after": "0" }),
  quota: refusal(429, "insufficient_quota"),
  signedOut: refusal(401, "unauthorized"),
  cutBody: cutAfter('{"cut":', "application/json"),
  cutStream: (events) =>
    cutAfter((Array.isArray(events) ? events : []).map(frame).join("") || ":\n\n", "text/event-stream"),
  accepted: () => Response.json({ status: "accepted" }, { status: 202 }),
  held,
};
