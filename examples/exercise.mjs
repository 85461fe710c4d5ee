// Three errors that all tend to be shown as "busy", and what a person reads instead.

import { ResilientFetch } from "resilient-fetch";
import { startBookingServer } from "./booking-server.mjs";

const server = await startBookingServer();
const client = new ResilientFetch({ deadlineMs: 10_000, attemptTimeoutMs: 1500, action: "your booking" });

/** @type {(title: string, path: string, booking: object, init?: import("resilient-fetch").CallOptions) => Promise<void>} */
async function book(title, path, booking, init) {
  console.log(`\n${title}`);
  const start = performance.now();
  const outcome = await client.send(server.url + path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(booking),
    onStatus({ state, phase, message }) {
      const seconds = ((performance.now() - start) / 1000).toFixed(1);
      console.log(`  ${seconds.padStart(4)} s  ${(phase ?? state).padEnd(9)}  ${message}`);
    },
    ...init,
  });
  const { calls, bookings } = server.countOf(outcome.jobId);
  console.log(
    `  => ${outcome.state}, next: ${outcome.next}. The server counted calls: ${calls}, bookings: ${bookings}.`,
  );
}

const booking = { room: 12, guest: "guest-1" };
await book("1. A missing field", "/bookings", { room: 12 });
await book("2. A rate limit", "/busy", booking);
await book("3. Saved and never answered, with a look-up", "/silent", booking, { lookup: "/by-ref/{jobId}" });
await book("   The same, with no look-up", "/silent", booking);
server.close();
