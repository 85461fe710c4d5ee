// The client where a framework has replaced the platform's classes, and what it says when it breaks.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { Readable } from "node:stream";
import { test } from "node:test";
import { promisify } from "node:util";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";

for (const order of ["before", "after"]) {
  test(`inside @hono/node-server, started ${order} the client's first call`, async () => {
    const program = new URL("fixtures/hono.mjs", import.meta.url).pathname;
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [program, order]);
    assert.deepEqual([stdout, stderr], ["done\n", ""]);
  });
}

const error = new Error("no headers");
const broken = async () =>
  Object.defineProperty(new Response("hello"), "headers", {
    get() {
      throw error;
    },
  });
const post = { method: "POST", body: "room=12" };

test("a throw inside the client goes to its observers", async (t) => {
  const [logged, events] = [t.mock.method(console, "error", () => {}), []];
  const client = new ResilientFetch({ fetch: broken, observers: [(event) => events.push(event)] });
  assertHas(await client.send("http://127.0.0.1/", post), { state: "unknown" });
  assert.equal(events.find(({ type }) => type === "client_error").error, error);
  assert.equal(logged.mock.callCount(), 0);
});

test("with no observer it goes to console.error, and so does a callback's, unless that handles credentials", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const errorsOf = async (options) => {
    logged.mock.resetCalls();
    await new ResilientFetch({ fetch: async () => new Response(), maxAttempts: 1, ...options }).send(
      "http://127.0.0.1/",
    );
    return logged.mock.calls.map((call) => call.arguments.at(-1));
  };
  const fail = () => {
    throw error;
  };
  assert.deepEqual(await errorsOf({ fetch: broken }), [error]);
  assert.deepEqual(await errorsOf({ onAttempt: fail }), [error]);
  assert.deepEqual(await errorsOf({ headers: fail, owner: null }), []);
  assert.deepEqual(await errorsOf({}), []);
});

test("a fetch whose bodies are Node's streams, as node-fetch's are", async () => {
  const fetch = async () => ({ status: 200, headers: new Headers(), body: Readable.from([Buffer.from("hello")]) });
  const client = new ResilientFetch({ fetch });
  assert.equal(await (await client.fetch("http://127.0.0.1/")).text(), "hello");
  assert.equal(await (await client.send("http://127.0.0.1/")).response.text(), "hello");
});
