// The booking API. As with many real ones, a request with an Idempotency-Key is applied once, and any other each time.

import { setTimeout as sleep } from "node:timers/promises";
import { idempotent } from "resilient-fetch/server";
import { refusal } from "./responses.mjs";
import { until } from "./until.mjs";

/** @typedef {import("./routes.mjs").Call} Call */

/** A real app's scope is the user who is signed in. */
const OPTIONS = { scope: "the one user" };

/** @type {(call: Call) => number} */
const progressOf = ({ tally, timing }) => Math.min((Date.now() - tally.acceptedAt) / timing.longJobMs, 1);

/** @type {(call: Call, booking: object) => Promise<void>} */
async function bookSlowly(call, booking) {
  call.tally.acceptedAt = Date.now();
  await until(() => progressOf(call) === 1);
  call.apply(booking);
}

/** @type {(call: Call, request: Request) => Promise<Response>} */
async function book(call, request) {
  const { guest, room } = (await request.json().catch(() => null)) ?? {};
  await sleep(call.timing.workMs);
  if (typeof guest !== "string" || !guest.trim()) return refusal(400, "missing_guest");
  if (!/^[1-9]\d{0,2}$/.test(room)) return refusal(400, "invalid_room");
  if (call.scene === "long") {
    void bookSlowly(call, { guest, room });
    return Response.json({ status: "queued" }, { status: 202, headers: { location: "progress" } });
  }
  call.apply({ guest, room });
  // To the ledger, a throw is as a process that dies: the handler may have acted.
  if (call.scene === "crash" && call.tally.applied.length === 1) throw new Error("The server dies");
  return Response.json({ guest, room }, { status: 201 });
}

/** @type {(call: Call) => Promise<Response>} */
export async function createBooking(call) {
  const { ledger, request } = call;
  if (!request.headers.has("idempotency-key")) return book(call, request);
  const label = await request
    .clone()
    .json()
    .catch(() => undefined);
  return idempotent(ledger, request, (copy) => book(call, copy), { ...OPTIONS, label });
}

/**
 * The ledger knows that a long job was accepted, but not when it ends.
 * @type {(call: Call) => Response | Promise<Response>}
 */
export function findBooking(call) {
  if (call.tally.acceptedAt) return reportProgress(call);
  return idempotent.status(call.ledger, new URL(call.request.url).searchParams.get("ref") ?? "", OPTIONS);
}

/** @type {(call: Call) => Response} */
export function reportProgress(call) {
  const { acceptedAt, applied } = call.tally;
  if (!acceptedAt) return refusal(404, "not_found");
  if (applied.length > 0) return Response.json(applied[0]);
  return Response.json({ status: "running", percentComplete: Math.floor(progressOf(call) * 100) }, { status: 202 });
}
