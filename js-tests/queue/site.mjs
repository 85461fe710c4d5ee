// A page and a service worker that hold a queue, served beside an API on loopback.

import { bundle } from "../support/bundle.mjs";
import { reply, serve } from "../support/server.mjs";

const library = bundle(
  `
  import { ResilientFetch } from "resilient-fetch";
  import { indexedDbStore, RecoveryQueue } from "resilient-fetch/queue";
  import { checkStore } from "./queue/store-conformance.mjs";

  const open = (options) => {
    const client = new ResilientFetch({ backoff: { baseMs: 20, maxMs: 100 } });
    return new RecoveryQueue({ client, store: indexedDbStore("outbox"), owner: null, ...options });
  };
  const post = (jobId, init) => ({ method: "POST", body: jobId, jobId, ...init });
  Object.assign(globalThis, { indexedDbStore, checkStore, openQueue: open, post });
`,
  { format: "iife" },
);

/** `api` answers what is under /api. The page runs `main`, and /worker.js runs `worker`. */
export async function serveSite(t, api, { main = "", worker = "" } = {}) {
  const script = (source) => reply(200, source, { "content-type": "text/javascript; charset=utf-8" });
  const page = `<!doctype html><script src="/library.js"></script><script type="module">${main}</script>`;
  const files = {
    "/": reply(200, page, { "content-type": "text/html" }),
    "/library.js": script(await library),
    "/worker.js": script(`importScripts("/library.js"); ${worker}`),
  };
  const server = await serve(t, (call, response) => {
    // A browser resends on its own when a reused connection drops, which would hide what the queue did.
    response.setHeader("connection", "close");
    (call.url.startsWith("/api") ? api : (files[call.url] ?? reply(404)))(call, response);
  });
  return { url: server.url, apiCalls: () => server.calls.filter(({ url }) => url.startsWith("/api")) };
}
