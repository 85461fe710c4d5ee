// A booking API on the ledger that goes wrong in three ways, and counts for itself what reached it.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { idempotent, memoryLedger } from "resilient-fetch/server";

/** @typedef {{ calls: number, bookings: number }} Count */

/** @returns {Promise<{ url: string, countOf: (jobId: string) => Count, close: () => void }>} */
export async function startBookingServer() {
  const ledger = memoryLedger();
  // An app would give the id of the user who is signed in.
  const options = { scope: "guest" };
  // The ledger loads at first use, which must not count against the exercise's short timeout.
  await idempotent.status(ledger, "none", options);
  /** @type {Map<string, Count>} */
  const counts = new Map();
  /** @type {(jobId: string) => Count} */
  const countOf = (jobId) => counts.get(jobId) ?? { calls: 0, bookings: 0 };

  /** @type {(request: Request) => Promise<Response>} */
  async function route(request) {
    const [, name, jobId = String(request.headers.get("idempotency-key"))] = new URL(request.url).pathname.split("/");
    if (name === "by-ref") return idempotent.status(ledger, jobId, options);

    const count = countOf(jobId);
    counts.set(jobId, count);
    count.calls++;
    if (name === "busy" && count.calls === 1) {
      return Response.json(
        { error: { code: "rate_limit_exceeded" } },
        { status: 429, headers: { "retry-after": "2" } },
      );
    }
    /** @type {(booking: Request) => Promise<Response>} */
    async function book(booking) {
      const { guest } = await booking.json().catch(() => ({}));
      if (!guest) return Response.json({ error: { code: "missing_guest" } }, { status: 400 });
      count.bookings++;
      return Response.json({ jobId }, { status: 201 });
    }
    const answer = await idempotent(ledger, request, book, options);
    return name === "silent" && count.calls === 1 ? new Promise(() => {}) : answer;
  }

  const server = createServer(async (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const body = method === "POST" ? await text(incoming).catch(() => "") : null;
    const answer = await route(new Request(`http://127.0.0.1${url}`, { method, headers, body }));
    outgoing.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    countOf,
    close: () => server.close().closeAllConnections(),
  };
}
