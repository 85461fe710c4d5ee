// A loopback origin on its own thread, so that a busy client does not slow it down.

import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { parentPort, Worker, workerData } from "node:worker_threads";

/** @typedef {{ failEvery?: number, failWith?: number, perSecond?: number, megabytes?: number }} Behaviour */

/** @type {(behaviour: Behaviour) => Promise<{ url: string, stop: () => Promise<number> }>} `stop` gives the calls seen. */
export async function startOrigin(behaviour) {
  const calls = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(new URL(import.meta.url), { workerData: { behaviour, calls } });
  const [port] = await once(thread, "message");
  return { url: `http://127.0.0.1:${port}/`, stop: () => thread.terminate().then(() => calls[0]) };
}

if (workerData?.behaviour) {
  const { failEvery = Infinity, failWith, perSecond = 1e9, megabytes } = workerData.behaviour;
  let [tokens, updatedAt] = [perSecond, performance.now()];
  const server = createServer((_, response) => {
    const now = performance.now();
    [tokens, updatedAt] = [Math.min(perSecond, tokens + ((now - updatedAt) * perSecond) / 1000), now];
    if (++workerData.calls[0] % failEvery === 0) response.writeHead(failWith);
    else if (tokens < 1) response.writeHead(429, { "retry-after": "1" });
    else tokens--;
    if (!megabytes) return void response.end("ok");
    response.writeHead(200, { "content-type": "video/mp4", "content-length": megabytes * 1e6, etag: '"1"' });
    Readable.from(Array(megabytes).fill(Buffer.alloc(1e6))).pipe(response);
  });
  server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }, () => parentPort.postMessage(server.address().port, []));
}
