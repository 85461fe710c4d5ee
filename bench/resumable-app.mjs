// One process of the app that resumable.mjs measures. Each event is the time at which the model wrote it.

import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "@hono/node-server";
import pg from "pg";
import { postgresLedger, resumable } from "resilient-fetch/server";

const ledger = postgresLedger(new pg.Pool({ connectionString: process.argv[2] }));

/** @type {(request: Request) => Promise<Response>} */
async function model(request) {
  const { count, gapMs } = await request.json();
  const began = performance.now();
  let sent = 0;
  const body = new ReadableStream({
    async pull(controller) {
      if (gapMs > 0) await sleep(Math.max(0, began + (sent + 1) * gapMs - performance.now()));
      const delta = { content: `${process.hrtime.bigint()}` };
      const event = JSON.stringify({ choices: [{ index: 0, delta, finish_reason: ++sent < count ? null : "stop" }] });
      controller.enqueue(new TextEncoder().encode(`data: ${event}\n\n`));
      if (sent === count) controller.close();
    },
  });
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

/** @type {(request: Request) => Promise<Response>} */
async function route(request) {
  if (request.url.endsWith("/plain")) return model(request);
  if (!request.url.endsWith("/memory")) return resumable(ledger, request, model, { scope: "ann" });
  // Finalizers run between collections.
  for (let pass = 0; pass < 3; pass++) await sleep(100, globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  return Response.json(heapUsed + external);
}

serve({ hostname: "127.0.0.1", port: 0, fetch: route }, ({ port }) => process.send(`http://127.0.0.1:${port}`));
process.on("disconnect", () => process.exit());
