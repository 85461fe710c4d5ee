// A booking API that goes wrong in three ways, and counts for itself what reached it.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** @typedef {{ calls: number, bookings: number }} Count */

/** @returns {Promise<{ url: string, countOf: (jobId: string) => Count, close: () => void }>} */
export async function startBookingServer() {
  /** @type {Map<string, Count>} */
  const counts = new Map();
  /** @type {(jobId: string) => Count} */
  const countOf = (jobId) => counts.get(jobId) ?? { calls: 0, bookings: 0 };

  const server = createServer(async (request, response) => {
    /** @type {(status: number, body: object, headers?: object) => void} */
    const answer = (status, body, headers) =>
      void response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
    const [, route, jobId = String(request.headers["idempotency-key"])] = String(request.url).split("/");
    const count = countOf(jobId);
    if (route === "by-ref") return answer(count.bookings > 0 ? 200 : 404, { jobId });

    counts.set(jobId, count);
    count.calls++;
    const { guest } = await json(request).catch(() => ({}));
    if (!guest) return answer(400, { error: { code: "missing_guest" } });
    if (route === "busy" && count.calls === 1) {
      return answer(429, { error: { code: "rate_limit_exceeded" } }, { "retry-after": "2" });
    }
    count.bookings++;
    if (route !== "silent") answer(201, { jobId });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    countOf,
    close: () => server.close().closeAllConnections(),
  };
}
