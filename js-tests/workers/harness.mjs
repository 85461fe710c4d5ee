// Workers that the tests write inline, and ways to call them.

import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startWorkerd, worker } from "../support/workerd.mjs";

const PRELUDE = `
  import { env } from "cloudflare:workers";
  import { ResilientFetch, toResponse } from "resilient-fetch";
  import { consumeBatch, fleet, idempotent, proxy, FleetCoordinator, JobLedger } from "resilient-fetch/workers";
  export { FleetCoordinator, JobLedger };
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
`;

export const sqlite = (className, scriptName) => ({ className, scriptName, useSQLite: true });

/** A worker whose source may use the package's exports, `env` and `sleep` without importing them. */
export const edgeWorker = (source, options) => worker(PRELUDE + source, options);

export const startWorker = async (t, source, options, shared) =>
  startWorkerd(t, [await edgeWorker(source, options)], shared);

/** Options under which a second workerd finds the first one's data. */
export function persisted() {
  const resourcePersistencePath = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  process.on("exit", () => rmSync(resourcePersistencePath, { recursive: true, force: true }));
  return { resourcePersistencePath };
}

/** Sends a request on its own socket. `vanish()` resets it, which is what makes workerd drop the call's work. */
export async function rawRequest(url, { method = "GET", headers = {}, body = "" } = {}) {
  const { hostname, port, pathname, search } = new URL(url);
  const socket = connect(Number(port), hostname).on("error", () => {});
  await once(socket, "connect");
  const all = { host: hostname, "content-length": Buffer.byteLength(body), ...headers };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`${method} ${pathname}${search} HTTP/1.1\r\n${lines.join("")}\r\n${body}`);
  return { socket, vanish: () => socket.resetAndDestroy() };
}

export const headersOf = (response) => Object.fromEntries(response.headers);

export { seeded } from "../support/random.mjs";

/** Runs `work(ask, socket)` on the inspector of the Worker's isolate. */
async function inspect(miniflare, work) {
  const inspector = await miniflare.getInspectorURL();
  const targets = await (await fetch(`http://${inspector.host}/json`)).json();
  const socket = new WebSocket(targets.find(({ id }) => id.startsWith("core:user")).webSocketDebuggerUrl);
  await once(socket, "open");
  const ask = (id, method) =>
    new Promise((resolve) => {
      socket.addEventListener("message", ({ data }) => JSON.parse(data).id === id && resolve(JSON.parse(data).result));
      socket.send(JSON.stringify({ id, method }));
    });
  return work(ask, socket).finally(() => socket.close());
}

/** The bytes that the isolate holds after a full collection, wasm memory apart. */
export const heapOf = (miniflare) =>
  inspect(miniflare, async (ask) => {
    // A snapshot begins with a collection.
    await ask(1, "HeapProfiler.takeHeapSnapshot");
    const { usedSize, backingStorageSize } = await ask(2, "Runtime.getHeapUsage");
    return usedSize + backingStorageSize;
  });

/** The bytes of all that a heap snapshot can reach, the memory of every live wasm instance included. */
export const retainedBy = (miniflare) =>
  inspect(miniflare, async (ask, socket) => {
    let text = "";
    socket.addEventListener("message", ({ data }) => (text += JSON.parse(data).params?.chunk ?? ""));
    await ask(1, "HeapProfiler.takeHeapSnapshot");
    const { snapshot, nodes } = JSON.parse(text);
    const fields = snapshot.meta.node_fields;
    const size = fields.indexOf("self_size");
    return nodes.reduce((sum, value, index) => (index % fields.length === size ? sum + value : sum), 0);
  });
