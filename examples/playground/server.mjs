// Serves the page, the installed package, and an API that fails on request. It listens on loopback only.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { FAULTS, json, lookUp, newLedger } from "./faults.mjs";

const FOLDERS = { page: new URL("page/", import.meta.url), package: import.meta.resolve("resilient-fetch") };
const TYPES = { html: "text/html", js: "text/javascript", css: "text/css" };
const LEDGERS_KEPT = 1000;

/**
 * @param {number} [port]
 * @returns {Promise<{ url: string, ledgers: Map<string, import("./faults.mjs").Ledger>, close: () => void }>}
 */
export async function startPlayground(port = 0) {
  const ledgers = new Map();

  /** @type {import("node:http").RequestListener} */
  async function route(request, response) {
    const [path] = request.url.split("?");
    // Each side of each run has a ledger of its own, under the same rules.
    const [, id, fault, what] = /^\/api\/([\w-]{1,64})\/(\w+)\/(booking|chat|ledger|by-ref)\b/.exec(path) ?? [];
    if (Object.hasOwn(FAULTS, fault)) {
      if (!ledgers.has(id)) ledgers.set(id, newLedger());
      if (ledgers.size > LEDGERS_KEPT) ledgers.delete(ledgers.keys().next().value);
      const ledger = ledgers.get(id);
      if (what === "ledger") return json(response, 200, ledger);
      if (what === "by-ref") return lookUp(ledger, fault, response);
      if (request.method !== "POST") return json(response, 405, { error: "use POST" }, { allow: "POST" });
      await once(request.resume(), "end");
      ledger.calls++;
      ledger.firstCallAt ??= Date.now();
      return FAULTS[fault]({ kind: what, ledger, response });
    }
    const [, folder = "page", name, type] =
      /^\/(?:(package)\/)?([\w-]+\.(html|js|css))$/.exec(path === "/" ? "/index.html" : path) ?? [];
    const file = name && (await readFile(new URL(name, FOLDERS[folder])).catch(() => undefined));
    if (!file) return json(response, 404, { error: "not found" });
    response.writeHead(200, { "content-type": `${TYPES[type]}; charset=utf-8`, "cache-control": "no-store" }).end(file);
  }

  const server = createServer((request, response) => route(request, response).catch(() => response.destroy()));
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    ledgers,
    close: () => server.close().closeAllConnections(),
  };
}
