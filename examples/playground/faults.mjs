// The ways in which the API fails. It does not de-duplicate, so each call that it acts on is a booking or a bill.

import { setTimeout as sleep } from "node:timers/promises";
import { DEADLINE_MS } from "./page/limits.js";

/**
 * @typedef {{ calls: number, lookups: number, applied: number, firstCallAt?: number }} Ledger
 * @typedef {import("node:http").ServerResponse} Response
 * @typedef {{ kind: "booking" | "chat", ledger: Ledger, response: Response }} Call
 */

const RATE_LIMIT_MS = 4000;
const WORK_MS = 200;
const ANSWER = "Room 12 is free on Friday, and breakfast is not included.".split(/(?= )/);

/** @type {() => Ledger} */
export const newLedger = () => ({ calls: 0, lookups: 0, applied: 0 });

/** @type {(response: Response, status: number, body: object, headers?: object) => void} */
export function json(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store", ...headers });
  response.end(JSON.stringify(body));
}

/** @type {(response: Response, status: number, code: string, headers?: object) => Promise<void>} */
async function refuse(response, status, code, headers) {
  await sleep(WORK_MS / 2);
  json(response, status, { error: { code } }, headers);
}

/** @type {(ledger: Ledger) => number} */
const elapsed = (ledger) => Date.now() - ledger.firstCallAt;

/** The outage outlasts the page's deadline, and no more, so that its button has something to find. */
const isDown = (/** @type {Ledger} */ ledger) => elapsed(ledger) < DEADLINE_MS;

/** @type {(call: Call, isCut?: boolean) => Promise<void>} */
async function answer({ kind, ledger, response }, isCut = false) {
  ledger.applied++;
  await sleep(WORK_MS);
  if (kind === "booking") {
    if (!isCut) return json(response, 201, { booked: true });
    response.writeHead(201, { "content-type": "application/json" }).write('{"boo');
    await sleep(WORK_MS);
    return void response.destroy();
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const content of isCut ? ANSWER.slice(0, -3) : ANSWER) {
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`);
    await sleep(60);
  }
  response.end(isCut ? "" : "data: [DONE]\n\n");
}

/** @type {Record<string, (call: Call) => unknown>} */
export const FAULTS = {
  none: answer,
  input: ({ response }) => refuse(response, 400, "invalid_field"),
  rate(call) {
    const seconds = Math.ceil((RATE_LIMIT_MS - elapsed(call.ledger)) / 1000);
    return seconds > 0 ? refuse(call.response, 429, "rate_limit_exceeded", { "retry-after": seconds }) : answer(call);
  },
  quota: ({ response }) => refuse(response, 429, "insufficient_quota"),
  outage: (call) => (isDown(call.ledger) ? refuse(call.response, 502, "bad_gateway") : answer(call)),
  silent: ({ ledger }) => ledger.applied++,
  cut: (call) => answer(call, call.ledger.calls === 1),
  // The page plays this one.
  offline: answer,
};

/**
 * A ledger is for one booking, so it can answer for that booking's reference.
 * @type {(ledger: Ledger, fault: string, response: Response) => Promise<void>}
 */
export async function lookUp(ledger, fault, response) {
  ledger.lookups++;
  if (fault === "outage" && isDown(ledger)) return refuse(response, 502, "bad_gateway");
  await sleep(WORK_MS);
  if (ledger.applied > 0) json(response, 200, { booked: true });
  else json(response, 404, { booked: false }, ledger.calls > 0 ? { "x-job-state": "failed" } : {});
}
