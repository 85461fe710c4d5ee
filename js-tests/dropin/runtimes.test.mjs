// What depends on each runtime's own errors, bodies and decoders.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { output } from "../support/child.mjs";
import { closedPort, ok, reply, serve } from "../support/server.mjs";
import { startWorkerd, worker } from "../support/workerd.mjs";
import { startWorker, sqlite } from "../workers/harness.mjs";
import { CODERS, encode } from "./sites.mjs";
import { serveSelfSigned } from "./tls.mjs";

const TEXT = "phòng 12 ".repeat(50);
const CODINGS = [...Object.keys(CODERS), "GZIP", "gzip, br", "identity", "unheard-of"];
const coded = (coding) => reply(200, encode(TEXT, coding), { "content-encoding": coding });

async function inPieces(_, response) {
  for (const piece of "0123") await sleep(5, response.write(piece));
  response.end();
}

async function check(t, run, expected = {}) {
  const closed = await closedPort();
  const counts = {};
  const server = await serve(t, (call, response) => {
    const [, name, detail] = decodeURIComponent(call.url).split("/");
    counts[name] = (counts[name] ?? 0) + 1;
    const framing = reply(200, `${call.body} ${call.headers["content-length"]}`);
    const handlers = {
      moved: reply(303, "", { location: closed }),
      loop: reply(307, "", { location: call.url }),
      coded: detail && coded(detail),
      upload: framing,
      pieces: inPieces,
      again: counts.again % 2 ? reply(429) : framing,
    };
    (handlers[name] ?? ok)(call, response);
  });
  const untrusted = (await serveSelfSigned(t)).url;
  const { relayed, ...results } = await run({ url: server.url, closed, untrusted, codings: CODINGS });
  assert.deepEqual(results, {
    refused: ["failed", 4],
    moved: ["unknown", 1],
    untrusted: ["failed", 1],
    loop: ["failed", 1],
    request: ["room 1 6", "room 1 6", "room 1"],
    retriedStream: "room 1",
    outgrown: ["failed", "body_not_replayable"],
    byob: '{"ok":true}',
    iterated: "0123",
    ...expected,
  });
  // Whatever a runtime leaves coded, the header must say so.
  for (const [index, [header, bytes]] of relayed.entries()) {
    assert.deepEqual(Buffer.from(bytes), encode(TEXT, header ?? ""), CODINGS[index]);
  }
}

for (const [name, command, ...args] of [
  ["Node", process.execPath],
  [
    "Deno",
    "node_modules/.bin/deno",
    "run",
    "--allow-net=127.0.0.1",
    "--allow-read",
    "--node-modules-dir=manual",
    "--no-lock",
  ],
  ["Bun", "node_modules/.bin/bun", "--no-install"],
]) {
  test(`errors, uploads and codings in ${name}`, (t) =>
    check(t, async (given) => JSON.parse(await output(command, [...args, "dropin/main.mjs", JSON.stringify(given)]))));
}

test("errors, uploads and codings in workerd, which does not tell a refusal from a reset", (t) =>
  check(
    t,
    async (given) => {
      const source = `import { runScenarios } from "./dropin/scenarios.mjs";
        export default { fetch: async () => Response.json(await runScenarios(${JSON.stringify(given)})) };`;
      return (await fetch((await startWorkerd(t, [await worker(source)])).url)).json();
    },
    { refused: ["unknown", 1] },
  ));

test("an answer in any coding passes whole through proxy, and an upload keeps its length", async (t) => {
  const origin = await serve(t, (call, response) => coded(decodeURIComponent(call.url.slice(1)))(call, response));
  const { url } = await startWorker(
    t,
    `const client = new ResilientFetch();
    export default { fetch: (request) => proxy(client, request, "${origin.url}" + new URL(request.url).pathname) };`,
  );
  for (const coding of CODINGS) {
    assert.equal(await (await fetch(`${url}/${coding}`, { method: "POST", body: "room 1" })).text(), TEXT, coding);
    assert.equal(origin.calls.at(-1).headers["content-length"], "6");
  }
});

test("the ledger replays an answer that the handler coded, fetched, or left for Workers to code", async (t) => {
  const origin = await serve(t, (call, response) => coded(call.url.slice(1))(call, response));
  const { url } = await startWorker(
    t,
    `const handlers = {
      own: async (request, headers) => new Response(await request.arrayBuffer(), { headers, encodeBody: "manual" }),
      fetched: (_, headers) => fetch("${origin.url}/" + headers["content-encoding"]),
      left: (_, headers) => new Response(${JSON.stringify(TEXT)}, { headers }),
    };
    export default { fetch(request) {
      const [, how, coding] = new URL(request.url).pathname.split("/");
      if (request.method === "GET") return idempotent.status(env.LEDGER, how + coding, { scope: "ann" });
      return idempotent(env.LEDGER, request, (copy) => handlers[how](copy, { "content-encoding": coding }), { scope: "ann" });
    } };`,
    { durableObjects: { LEDGER: sqlite("JobLedger") } },
  );
  const all = Object.keys(CODERS);
  for (const [how, codings] of Object.entries({ own: all, fetched: all, left: ["gzip", "br"] })) {
    for (const coding of codings) {
      const post = { method: "POST", body: encode(TEXT, coding), headers: { "idempotency-key": how + coding } };
      for (const init of [post, post, {}]) {
        assert.equal(await (await fetch(`${url}/${how}/${coding}`, init)).text(), TEXT, `${how} ${coding}`);
      }
    }
  }
  assert.equal(origin.calls.length, all.length);
});
