import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";
import { after, end, partly, quick, reply, serve } from "../support/server.mjs";
import { dialects, NDJSON, SSE } from "./dialects.mjs";
import { ways } from "./reading.mjs";

const client = new ResilientFetch({ ...quick, retryBudget: false, cooldown: false });
const generate = { method: "POST", effect: "generate" };
const JSON_TYPE = { "content-type": "application/json" };

/** A socket would join the chunks, so these come from a `fetch` of their own. */
function play(way, chunks, headers, ending = "close") {
  const left = chunks.filter((chunk) => chunk.length > 0).map((chunk) => Uint8Array.from(chunk));
  const pull = (controller) => (left.length > 0 ? controller.enqueue(left.shift()) : controller[ending]());
  const fetch = async () => new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), { headers });
  return ways[way](client, "http://127.0.0.1/v1/chat/completions", { ...generate, fetch, maxAttempts: 1 });
}

/** What each of a dialect's finish words must come to, after content. */
const verdicts = ({ whole, limits, failures, isClosed, aborts = [], refusals = [] }) => [
  ...[...whole, ...(isClosed ? [] : ["novel"])].map((word) => [
    word,
    { state: "succeeded", reason: undefined, providerCode: undefined },
  ]),
  ...[...limits, ...(isClosed ? ["novel"] : [])].map((word) => [
    word,
    { state: "succeeded", reason: "incomplete", providerCode: word, attempts: 1 },
  ]),
  ...failures.map((word) => [word, { state: "failed", reason: "server_error", providerCode: word }]),
  ...aborts.map((word) => [word, { state: "failed", reason: "incomplete", providerCode: word, attempts: 1 }]),
  ...refusals.map((word) => [word, { state: "failed", reason: "rejected", providerCode: word, attempts: 1 }]),
];

for (const [name, dialect] of Object.entries(dialects).filter(([, { ending }]) => ending)) {
  const { opening, content, headers, whole } = dialect;
  const answer = [...opening, ...content, ...dialect.ending(whole[0])];
  const all = [...answer, ...dialect.after];

  test(`${name}: split at any byte it is whole, and cut at any byte before its end it is not`, async () => {
    const [bytes, length] = [Buffer.from(all.join("")), Buffer.byteLength(answer.join("").trimEnd())];
    for (const [way, type] of [
      ["stream", headers],
      ["fetch", headers],
      ["send", headers],
      ["fetch", JSON_TYPE],
      ["fetch", headers === SSE ? NDJSON : SSE],
    ]) {
      for (let at = 0; at <= bytes.length; at++) {
        const [start, where] = [bytes.subarray(0, at), `${way}, ${type["content-type"]}, byte ${at}`];
        const split = await play(way, [start, bytes.subarray(at)], type);
        assertHas(split, { state: "succeeded", reason: undefined }, where);
        assert.equal(split.seen?.length ?? split.text, way === "stream" ? all.length : all.join(""), where);
        assert.equal((await play(way, [start], type)).state, at < length ? "failed" : "succeeded", where);
        if (at < length && way === "stream")
          assert.equal((await play(way, [start], type, "error")).state, "failed", where);
      }
    }
  });

  test(`${name}: CRLF, a BOM and a missing last blank line change nothing`, async () => {
    const text = all.join("");
    const { seen } = await play("stream", [Buffer.from(text)], headers);
    for (const variant of [
      text.replaceAll("\n", "\r\n"),
      `\ufeff${text}`,
      `\n\n${text}`,
      text.trimEnd(),
      `${text.trimEnd()}\n`,
    ]) {
      for (const type of [SSE, NDJSON, { "content-type": "text/plain" }, {}]) {
        assertHas(await play("stream", [Buffer.from(variant)], type), { state: "succeeded", seen });
      }
    }
  });

  test(`${name}: each finish word of a stream has its verdict`, async (t) => {
    for (const [word, expected] of verdicts(dialect)) {
      // Enough of the same that the client no longer parses each event.
      const text = [...opening, content.join("").repeat(12), ...dialect.ending(word), ...dialect.after].join("");
      const { url } = await serve(t, reply(200, text, headers));
      assertHas(await ways.stream(client, url, generate), { ...expected, threw: expected.state === "failed" });
      assertHas(await ways.send(client, url, generate), expected);
    }
  });

  if (opening.length === 0) continue;
  test(`${name}: a failure after its opening events is retried unseen`, async (t) => {
    for (const way of ["stream", "fetch"]) {
      const { url } = await serve(
        t,
        partly(200, opening.join(""), after(50, end), headers),
        reply(200, all.join(""), headers),
      );
      const outcome = await ways[way](client, url, generate);
      assertHas(outcome, { state: "succeeded", attempts: 2 });
      assert.equal(outcome.seen?.length ?? outcome.text, way === "stream" ? all.length : all.join(""));
    }
  });
}

for (const [name, dialect] of Object.entries(dialects).filter(([, { plain }]) => plain)) {
  test(`${name}: each finish word of a plain answer has its verdict, however long it is, for a generate alone`, async (t) => {
    for (const [word, expected] of verdicts(dialect)) {
      for (const padding of ["", 'Trả "🙂"\n'.repeat(30_000)]) {
        const body = { padding, ...dialect.plain(word) };
        const { url } = await serve(t, reply(200, body));
        for (const way of ["send", "fetch"]) {
          assertHas(await ways[way](client, url, generate), { ...expected, text: JSON.stringify(body) });
        }
        assertHas(await client.send(url), { state: "succeeded", reason: undefined });
      }
    }
  });

  test(`${name}: a plain answer split at any byte is whole, and cut at any byte it is not`, async () => {
    const bytes = Buffer.from(JSON.stringify(dialect.plain(dialect.whole[0])));
    for (const way of ["send", "fetch"]) {
      for (let at = 0; at < bytes.length; at++) {
        assert.equal((await play(way, [bytes.subarray(0, at), bytes.subarray(at)], JSON_TYPE)).state, "succeeded");
        assert.equal((await play(way, [bytes.subarray(0, at)], JSON_TYPE)).state, "failed", `${way}, byte ${at}`);
      }
    }
  });
}
