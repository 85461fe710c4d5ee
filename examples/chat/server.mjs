// Serves the page, the installed package, and one resumable route. It listens on loopback only.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { memoryLedger, resumable } from "resilient-fetch/server";

const FILES = {
  "/": new URL("page/index.html", import.meta.url),
  "/app.js": new URL("page/app.js", import.meta.url),
  "/resilient-fetch.js": new URL(import.meta.resolve("resilient-fetch")),
};

/** @type {(model: import("./models.mjs").Model, port?: number) => Promise<{ url: string, close: () => void }>} */
export async function startChat(model, port = 0) {
  // A real app's scope is the user who is signed in. The middleware needs only Node's own request and response.
  const guard = resumable.express(memoryLedger(), { scope: "the one user" });

  async function answer(request, response) {
    const { messages } = await json(request).catch(() => ({}));
    if (typeof messages?.at?.(-1)?.content !== "string") return response.writeHead(400).end();
    // The run's signal outlives the connection, and ends with Stop.
    const parent = new Request("http://localhost/", { headers: request.headers, signal: response.locals.signal });
    const { ok, status, headers, body } = await model(messages, parent);
    const type = headers.get("content-type") ?? "text/plain";
    response.writeHead(status, ok ? { "content-type": type } : Object.fromEntries(headers));
    // A window that has only the job id learns the question from the stream.
    if (type.startsWith("text/event-stream")) {
      response.write(`event: question\ndata: ${JSON.stringify({ question: messages.at(-1).content })}\n\n`);
    }
    await pipeline(body ?? [], response);
  }

  const server = createServer(async (request, response) => {
    const fail = (error) => (response.headersSent ? response.destroy(error) : response.writeHead(502).end());
    const [path] = request.url.split("?");
    if (path === "/api/chat") {
      return guard(request, response, (error) => (error ? fail(error) : answer(request, response).catch(fail)));
    }
    if (!Object.hasOwn(FILES, path)) return response.writeHead(404).end();
    const type = path === "/" ? "text/html" : "text/javascript";
    response.writeHead(200, { "content-type": `${type}; charset=utf-8` }).end(await readFile(FILES[path]));
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
