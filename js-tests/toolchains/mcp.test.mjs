// A server and a client that are both made with the MCP SDK, with `client.fetch` between them.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ErrorCode, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { ResilientFetch } from "resilient-fetch";
import { assertHas, rejection, settles, until } from "../support/expect.mjs";

const booked = { content: [{ type: "text", text: "Booked" }] };

/** The events of each stream, so that a client can resume it. */
function eventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message })),
    async replayEventsAfter(id, { send }) {
      const { stream } = events[id - 1];
      for (const [index, event] of events.entries()) {
        if (index >= id && event.stream === stream) await send(String(index + 1), event.message);
      }
      return stream;
    },
  };
}

/** Connects the two. `book` is the server's one tool, and `outcomes` holds each call's last status. */
async function connect(t, book, options) {
  const mcp = new McpServer({ name: "hotel", version: "1" });
  mcp.registerTool("book", {}, book);
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, ...options });
  await mcp.connect(transport);
  const http = createServer((request, response) => transport.handleRequest(request, response));
  await once(http.listen(0, "127.0.0.1"), "listening");

  const [client, calls, errors] = [new ResilientFetch(), [], []];
  function fetch(url, init) {
    const call = { name: init.body ? JSON.parse(init.body).method : init.method };
    calls.push(call);
    return client.fetch(url, { ...init, onStatus: (status) => (call.status = status) });
  }
  const guest = Object.assign(new Client({ name: "guest", version: "1" }), { onerror: (error) => errors.push(error) });
  t.after(async () => {
    await guest.close();
    await mcp.close();
    http.close().closeAllConnections();
  });
  await guest.connect(new StreamableHTTPClientTransport(new URL(`http://127.0.0.1:${http.address().port}`), { fetch }));
  const statusOf = (name) => calls.find((call) => call.name === name)?.status;
  await until(() => statusOf("GET")?.phase === "streaming");
  const ended = async (name) => (await until(() => statusOf(name).state !== "pending"), statusOf(name));
  return { mcp, http, guest, errors, statusOf, ended };
}

for (const enableJsonResponse of [false, true]) {
  test(`a result and a JSON-RPC error are both answers, as ${enableJsonResponse ? "JSON" : "events"}`, async (t) => {
    const { guest, errors, ended } = await connect(t, () => booked, { enableJsonResponse });
    assert.deepEqual(await guest.callTool({ name: "book" }), booked);
    assertHas(await rejection(guest.listPrompts()), { code: ErrorCode.MethodNotFound });
    for (const name of ["initialize", "tools/call", "prompts/list"]) {
      assertHas(await ended(name), { state: "succeeded", reason: undefined }, name);
    }
    assert.deepEqual(errors, []);
  });
}

test("progress arrives while the tool is running", async (t) => {
  const heard = Promise.withResolvers();
  const { guest } = await connect(t, async ({ sendNotification, _meta: { progressToken } }) => {
    await sendNotification({ method: "notifications/progress", params: { progressToken, progress: 1 } });
    await heard.promise;
    return booked;
  });
  assert.deepEqual(await settles(guest.callTool({ name: "book" }, undefined, { onprogress: heard.resolve })), booked);
});

test("a stream that the server closes on purpose is the SDK's to resume, and the tool runs once", async (t) => {
  let runs = 0;
  async function book({ closeSSEStream }) {
    runs++;
    closeSSEStream();
    await sleep(300);
    return booked;
  }
  const { guest, errors, ended } = await connect(t, book, { eventStore: eventStore(), retryInterval: 50 });
  assert.deepEqual(await settles(guest.callTool({ name: "book" })), booked);
  assertHas(await ended("tools/call"), { state: "succeeded", reason: undefined });
  assert.deepEqual([runs, errors], [1, []]);
});

test("a call whose connection is cut is not sent again, and does not pass for whole", async (t) => {
  let runs = 0;
  const { http, guest, ended } = await connect(t, () => (runs++, new Promise(() => {})));
  const call = rejection(guest.callTool({ name: "book" }, undefined, { timeout: 2000 }));
  await until(() => runs > 0);
  await sleep(200);
  http.closeAllConnections();
  await call;
  assertHas(await ended("tools/call"), { reason: "incomplete" });
  assert.equal(runs, 1);
});

test("the listening stream is still open after the default deadline", async (t) => {
  const { mcp, guest, errors, statusOf } = await connect(t, () => booked);
  const changed = new Promise((resolve) => guest.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
  await sleep(65_000);
  mcp.sendToolListChanged();
  await settles(changed);
  assertHas(statusOf("GET"), { state: "pending", phase: "streaming", attempts: 1 });
  assert.deepEqual(errors, []);
});
