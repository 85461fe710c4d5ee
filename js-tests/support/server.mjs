// A loopback server that plays a script of faults, and keeps its own record of what arrived.

import { once } from "node:events";
import { createServer } from "node:http";

/** Retries that take no time. */
export const quick = { backoff: { baseMs: 5, maxMs: 20 } };

/**
 * Each handler answers one request, and the last answers all the rest. A handler is `(call, response) => void`.
 * The server closes when test `t` ends.
 */
export async function serve(t, ...handlers) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const closed = new Promise((resolve) => response.on("close", resolve));
    const call = { method: request.method, url: request.url, headers: request.headers, at: performance.now(), closed };
    try {
      call.body = Buffer.concat(await Array.fromAsync(request));
    } catch {
      return;
    }
    calls.push(call);
    handlers[Math.min(calls.length, handlers.length) - 1](call, response);
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  const close = () => server.close().closeAllConnections();
  t?.after(close);
  return { url: `http://127.0.0.1:${server.address().port}`, calls, close };
}

/** The URL of a loopback port that has just been closed. */
export async function closedPort() {
  const server = await serve(undefined, hang);
  server.close();
  return server.url;
}

export function reply(status, body = "", headers = {}) {
  const isJson = typeof body === "object" && !ArrayBuffer.isView(body);
  return (_, response) => {
    response.writeHead(status, { ...(isJson && { "content-type": "application/json" }), ...headers });
    response.end(isJson ? JSON.stringify(body) : body);
  };
}

export const ok = reply(200, { ok: true });
export const hang = () => {};
export const reset = (_, response) => response.socket.resetAndDestroy();
export const after = (ms, handler) => (call, response) => setTimeout(handler, ms, call, response);

/** Sends the head and `start`, then does `next`. */
export const partly =
  (status, start, next = hang, headers = { "content-type": "application/json" }) =>
  (call, response) => {
    response.writeHead(status, headers);
    response.write(start);
    setTimeout(next, 30, call, response);
  };

export const end = (_, response) => response.end();
export const events = (text, next = end) => partly(200, text, next, { "content-type": "text/event-stream" });

/** Sends GETs to one script and everything else to another, as a booking API with a look-up route does. */
export function withLookup(writes, lookups) {
  const seen = new Map();
  return (call, response) => {
    const script = call.method === "GET" ? lookups : writes;
    seen.set(script, (seen.get(script) ?? 0) + 1);
    script[Math.min(seen.get(script), script.length) - 1](call, response);
  };
}

export const writesTo = (server) => server.calls.filter((call) => call.method !== "GET");
