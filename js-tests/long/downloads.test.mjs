import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { assertHas, rejection } from "../support/expect.mjs";
import { after, hang, partly, quick, reply, reset, serve } from "../support/server.mjs";
import { cuttingLink, hashOf, serveFile } from "./files.mjs";

const client = new ResilientFetch(quick);
const READERS = {
  fetch: (url, init) => client.fetch(url, init),
  send: async (url, init) => (await client.send(url, init)).response,
};

const FILE = { "content-type": "application/octet-stream", etag: '"1"' };
const half = (next = reset, headers = FILE) => partly(200, "01234", next, { "content-length": 10, ...headers });
const rest = (text = "56789", range = "bytes 5-9/10", headers = FILE) =>
  reply(206, text, { ...headers, ...(range && { "content-range": range }) });
const rangesOf = (server) => server.calls.map(({ headers }) => headers.range);

function assertRises(reports, total) {
  assert.ok(
    reports.every((report, index) => report.total === total && report.loaded > (reports[index - 1]?.loaded ?? 0)),
  );
}

for (const [mode, get] of Object.entries(READERS)) {
  test(`${mode}: a file from express.static arrives through more cuts than there are attempts`, async (t) => {
    const [file, reports] = [await serveFile(t, 8e6), []];
    const link = await cuttingLink(t, file.url, () => 1e6);
    const response = await get(`${link.url}/file.bin`, { onProgress: (report) => reports.push(report) });
    assert.equal(hashOf(await response.arrayBuffer()), hashOf(file.bytes));
    assert.match(response.headers.get("etag"), /^W\//);
    assertHas(outcomeOf(response), { state: "succeeded", attempts: 1, httpStatus: 200 });
    assert.ok(link.cuts >= 8 && file.ranges.slice(1).every(Boolean));
    assertRises(reports, 8e6);
    assert.equal(reports.at(-1).loaded, 8e6);
  });

  test(`${mode}: the caller's own range is resumed within its ends`, async (t) => {
    const file = await serveFile(t, 4e6);
    const link = await cuttingLink(t, file.url, () => 1e6);
    const response = await get(`${link.url}/file.bin`, { headers: { range: "bytes=500000-2999999" } });
    assert.equal(hashOf(await response.arrayBuffer()), hashOf(file.bytes.subarray(5e5, 3e6)));
  });

  for (const [name, script] of Object.entries({
    "a stall": [half(hang), rest()],
    "a rate limit and a dropped resume": [half(), reply(429, "", { "retry-after": "0.05" }), reset, rest()],
    "a 206 that stops short": [half(), rest("56", "bytes 5-6/10"), rest("789", "bytes 7-9/10")],
  })) {
    test(`${mode}: ${name}`, async (t) => {
      const server = await serve(t, ...script);
      assert.equal(await (await get(server.url, { idleTimeoutMs: 300 })).text(), "0123456789");
      assert.equal(rangesOf(server)[1], "bytes=5-");
      assert.ok(server.calls.every(({ headers }) => !headers["if-range"]));
    });
  }
}

const now = () => new Date().toUTCString();
const UNJOINABLE = {
  "another ETag": [half(), rest("fghij", "bytes 5-9/10", { etag: '"2"' })],
  "no ETag on the 206": [half(), rest("fghij", "bytes 5-9/10", {})],
  "another offset": [half(), rest("efghij", "bytes 4-9/10")],
  "another total": [half(), rest("fghijk", "bytes 5-10/11")],
  "no Content-Range": [half(), rest("fghij", "")],
  "a Content-Range that makes no sense": [half(), rest("fghij", "bytes 9-5/10")],
  "a coded 206": [half(), rest(gzipSync("fghij"), "bytes 5-9/10", { ...FILE, "content-encoding": "gzip" })],
  "a 200": [half(), reply(200, "abcdefghij", FILE)],
  "a 416": [half(), reply(416, "", { "content-range": "bytes */3" })],
  "a 404": [half(), reply(404)],
  "a weak ETag alone": [half(reset, { etag: 'W/"1"' })],
  "a file of this very second": [half(reset, { "last-modified": now(), date: now() })],
};
for (const [name, script] of Object.entries(UNJOINABLE)) {
  test(`${name}: send starts again, and fetch fails`, async (t) => {
    const whole = reply(200, "abcdefghij", FILE);
    const [again, reports] = [await serve(t, ...script, whole), []];
    const outcome = await new ResilientFetch(quick).send(again.url, { onProgress: (report) => reports.push(report) });
    assert.equal(await outcome.response.text(), "abcdefghij");
    assert.deepEqual(rangesOf(again), [undefined, "bytes=5-"].slice(0, script.length).concat([undefined]));
    assert.ok(reports.every(({ loaded }, index) => loaded > (reports[index - 1]?.loaded ?? 0)));

    const response = await client.fetch((await serve(t, ...script, whole)).url);
    assertHas(outcomeOf(await rejection(response.text())), { state: "failed", reason: "incomplete" });
  });
}

test("a file that express.static finds changed is never joined", async (t) => {
  const file = await serveFile(t, 2e6);
  const link = await cuttingLink(t, file.url, () => 1e6, file.rewrite.bind(file, 30));
  const response = await client.fetch(`${link.url}/file.bin`);
  assertHas(outcomeOf(await rejection(response.arrayBuffer())), { state: "failed", reason: "incomplete" });
  assert.equal(file.ranges.length, 2);
});

test("resumes that bring nothing spend the attempts", async (t) => {
  const server = await serve(t, half(), reset);
  await rejection((await client.fetch(server.url)).text());
  assert.equal(server.calls.length, 4);
});

test("a write's answer is not resumed", async (t) => {
  const server = await serve(t, half(), rest());
  assertHas(await client.send(server.url, { method: "POST" }), { state: "succeeded", reason: "incomplete" });
  assert.equal(server.calls.length, 1);
});

test("total is undefined for a body that is coded or has no length, and onProgress may throw", async (t) => {
  const zipped = gzipSync("a".repeat(1000));
  const coded = reply(200, zipped, { "content-encoding": "gzip", "content-length": zipped.length });
  for (const answer of [coded, reply(200, "a".repeat(1000))]) {
    const reports = [];
    const onProgress = (report) => reports.push(report) && assert.fail("a bug");
    assert.equal((await (await client.fetch((await serve(t, answer)).url, { onProgress })).text()).length, 1000);
    assertRises(reports, undefined);
    assert.equal(reports.at(-1).loaded, 1000);
  }
});

test("the client's idle timeout guards any body, and so does a call's", async (t) => {
  const impatient = new ResilientFetch({ ...quick, idleTimeoutMs: 200 });
  assert.equal(await (await impatient.fetch((await serve(t, half(hang), rest())).url)).text(), "0123456789");

  const { url } = await serve(t, half(hang, {}));
  for (const response of [await impatient.fetch(url), await client.fetch(url, { idleTimeoutMs: 200 })]) {
    assertHas(outcomeOf(await rejection(response.text())), { state: "failed", reason: "timeout" });
  }
});

test("a slow reader is no stall", async (t) => {
  const file = await serveFile(t, 4e6);
  const response = await client.fetch(`${file.url}/file.bin`, { idleTimeoutMs: 500 });
  await sleep(1200);
  assert.equal(hashOf(await response.arrayBuffer()), hashOf(file.bytes));
  assert.equal(file.ranges.length, 1);
});

test("a large body leaves alone the buffers of a mock, and of a call that shares it", async (t) => {
  const bytes = new Uint8Array(2e6).fill(7);
  const fetch = async () => new Response(ReadableStream.from([bytes]), { headers: { "content-length": bytes.length } });
  const hashOfBody = async (response) => hashOf(Buffer.concat(await Array.fromAsync((await response).body)));
  const expected = hashOf(bytes);
  assert.equal(await hashOfBody(client.fetch("http://127.0.0.1/", { fetch })), expected);
  assert.equal(bytes.length, 2e6);

  const server = await serve(t, after(100, reply(200, bytes, { "content-length": bytes.length })));
  const click = () => hashOfBody(client.fetch(server.url, { method: "POST", jobId: "twice" }));
  assert.deepEqual([await Promise.all([click(), click()]), server.calls.length], [[expected, expected], 1]);
});

for (const [by, headers] of Object.entries({ fetch: {}, "the client": { "x-api-key": "k" } })) {
  test(`where ${by} follows redirects, parts are joined only from one origin and path`, async (t) => {
    const follower = () => new ResilientFetch({ ...quick, headers });
    const to = (location) => reply(302, "", { location });
    const fileB = (call, response) =>
      (call.headers.range ? rest("fghij") : reply(200, "abcdefghij", FILE))(call, response);
    const elsewhere = await serve(t, fileB);
    for (const moved of [to("/B.bin"), to(`${elsewhere.url}/A.bin`), fileB]) {
      const later = (call, response) => (call.url === "/latest" ? moved : fileB)(call, response);
      const latest = async () => `${(await serve(t, to("/A.bin"), half(), later)).url}/latest`;
      assert.equal(await (await follower().send(await latest())).response.text(), "abcdefghij");
      const fetched = await follower().fetch(await latest());
      assertHas((await rejection(fetched.text())).outcome, { state: "failed", reason: "incomplete" });
    }
  });
}

test("a new query alone is still the same file", async (t) => {
  const to = (location) => reply(302, "", { location });
  const server = await serve(t, to("/A.bin?sig=1"), half(), to("/A.bin?sig=2"), rest());
  assert.equal(await (await client.fetch(`${server.url}/latest`)).text(), "0123456789");
});
