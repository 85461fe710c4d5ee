import { admin } from "resilient-fetch/server";
import { createBooking, findBooking, reportProgress } from "./bookings.mjs";
import { answerChat } from "./chat.mjs";
import { FAULTS } from "./faults.mjs";
import { refusal } from "./responses.mjs";

/**
 * One request, with all that a handler or a fault needs. `apply` counts a booking or a bill.
 * @typedef {object} Call
 * @property {Request} request
 * @property {string} region
 * @property {string} scene
 * @property {import("./tallies.mjs").Tally} tally
 * @property {(details: object) => void} apply
 * @property {import("resilient-fetch/server").Ledger} ledger
 * @property {Set<string>} tokens
 * @property {import("../timing.mjs").Timing} timing
 */

/** The path names the fault to play and whose tally to count in. Both sides get the same faults and handlers. */
const CALL =
  /^\/api\/(?<region>primary|standby)\/(?<scene>\w+)\/(?<side>naive|resilient)\/(?<draftId>[\w-]{1,64})\/(?<resource>\w+)$/;
const TALLIES = /^\/api\/tallies\/(?<draftId>[\w-]{1,64})$/;

/** @type {Record<string, (call: Call) => Response | Promise<Response>>} */
const HANDLERS = {
  "POST booking": createBooking,
  "GET booking": findBooking,
  "GET progress": reportProgress,
  "POST chat": answerChat,
  "GET chat": answerChat,
};

/**
 * @param {Pick<Call, "ledger" | "timing"> & { tallies: import("./tallies.mjs").Tallies }} options
 * @returns {(request: Request) => Promise<Response>}
 */
export function createApi({ ledger, tallies, timing }) {
  const runId = crypto.randomUUID();
  const tokens = new Set();

  function issueToken() {
    const token = crypto.randomUUID();
    tokens.add(token);
    return Response.json({ token });
  }

  return async (request) => {
    const { pathname } = new URL(request.url);
    if (pathname === "/api/timing") return Response.json({ ...timing, runId });
    // Only this machine can reach the playground. A real app asks here whether the user is staff.
    if (pathname === "/api/operator") return admin(ledger).page(request, { authorize: () => true });
    if (pathname === "/api/token" && request.method === "POST") return issueToken();
    const watched = TALLIES.exec(pathname)?.groups;
    if (watched) return tallies.watch(watched.draftId);

    const { region, scene, side, draftId, resource } = CALL.exec(pathname)?.groups ?? {};
    const handle = HANDLERS[`${request.method} ${resource}`];
    if (!handle || !Object.hasOwn(FAULTS, scene)) return refusal(404, "not_found");

    const tally = tallies.of(draftId)[side];
    tally.firstCallAt ??= Date.now();
    tally[request.method === "POST" ? "calls" : "lookups"]++;
    tallies.announce(draftId);
    /** @type {Call["apply"]} */
    const apply = (details) => {
      tally.applied.push(details);
      tallies.announce(draftId);
    };
    const call = { request, region, scene, tally, apply, ledger, tokens, timing };
    return FAULTS[scene](call, async () => handle(call));
  };
}
