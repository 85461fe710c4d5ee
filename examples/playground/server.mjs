// Serves the page, the installed package, and an API that fails on request. It listens on loopback only.

import { once } from "node:events";
import { createServer } from "node:http";
import { pipeline } from "node:stream/promises";
import { memoryLedger } from "resilient-fetch/server";
import { createApi } from "./api/routes.mjs";
import { Tallies } from "./api/tallies.mjs";
import { serveFile } from "./files.mjs";
import { TIMING } from "./timing.mjs";

/**
 * @param {{ port?: number, timing?: import("./timing.mjs").Timing, ledger?: import("resilient-fetch/server").Ledger }} [options]
 * @returns {Promise<{ url: string, tallies: Tallies, close: () => void }>}
 */
export async function startPlayground({ port = 0, timing = TIMING, ledger = memoryLedger() } = {}) {
  const tallies = new Tallies();
  const api = createApi({ ledger, tallies, timing });

  /** @type {import("node:http").RequestListener} */
  async function respond(incoming, outgoing) {
    const { method, headers, url } = incoming;
    const body = method === "POST" ? incoming : null;
    const request = new Request(`http://127.0.0.1:${incoming.socket.localPort}${url}`, {
      method,
      headers,
      body,
      duplex: "half",
    });
    const response = await (url.startsWith("/api/") ? api(request) : serveFile(request));
    outgoing.writeHead(response.status, { "cache-control": "no-store", ...Object.fromEntries(response.headers) });
    await pipeline(response.body ?? [], outgoing);
  }

  const server = createServer((incoming, outgoing) => respond(incoming, outgoing).catch(() => outgoing.destroy()));
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    tallies,
    close: () => server.close().closeAllConnections(),
  };
}
