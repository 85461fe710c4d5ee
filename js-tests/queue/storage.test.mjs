import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { indexedDbStore, memoryStore, QueueError, RecoveryQueue } from "resilient-fetch/queue";
import { assertHas, rejection } from "../support/expect.mjs";
import { ok, serve } from "../support/server.mjs";
import { afterCrash, bodies, ended, openQueue, post } from "./setup.mjs";

const url = "http://127.0.0.1/";

test("a stored request arrives as fetch would have sent it", async (t) => {
  const server = await serve(t, ok);
  const bytes = Uint8Array.from({ length: 256 }, (_, index) => index);
  const put = (body, init) => [`${server.url}/ห้อง?q=a b`, { method: "PUT", body, ...init }];
  const calls = [
    () => put("\ufeffจอง\r\n\0🛎\ud800"),
    () => put(""),
    () => put(undefined),
    () => put(bytes.subarray(3, 200), { headers: { "X-Note": "café" } }),
    () => put(bytes.buffer),
    () => put(new Blob([bytes], { type: "image/png" })),
    () => put(new URLSearchParams({ name: "Nguyễn & co" })),
    () => [new Request(...put("{}", { headers: { "content-type": "application/json" } }))],
  ];
  const first = openQueue(t);
  for (const call of calls) await first.queue.add(...call());
  await openQueue(t, { store: await afterCrash(first.store), concurrency: 1 }).queue.drain();
  for (const call of calls) await fetch(...call());
  const seen = server.calls.map((call) => [call.url, call.body, call.headers["content-type"], call.headers["x-note"]]);
  assert.deepEqual(seen.slice(0, calls.length), seen.slice(calls.length));
});

test("a form, a stream and a buffer that is reused come back to the byte", async (t) => {
  const server = await serve(t, ok);
  const { queue } = openQueue(t, { concurrency: 1 });
  const [form, bytes] = [new FormData(), new Uint8Array([0, 255, 13, 10])];
  form.set("photo", new File([bytes], "ảnh.png"));
  for (const _ of ["click", "click again"])
    assertHas(await queue.add(server.url, post("form", { body: form })), { state: "pending" });
  await queue.add(server.url, post("stream", { body: new Blob([bytes]).stream(), duplex: "half" }));
  const adding = queue.add(server.url, post("buffer", { body: bytes }));
  bytes.fill(1);
  await adding;
  await queue.drain();
  const [{ body, headers }, ...others] = server.calls;
  const photo = (await new Response(body, { headers }).formData()).get("photo");
  assert.equal(photo.name, "ảnh.png");
  const received = [await photo.bytes(), ...others.map((call) => call.body)];
  assert.deepEqual(
    received.map((part) => [...part]),
    Array.from({ length: 3 }, () => [0, 255, 13, 10]),
  );
});

test("a wrong option is a TypeError that names it", async (t) => {
  const base = { client: new ResilientFetch(), store: memoryStore(), owner: null };
  const options = {
    owner: undefined,
    client: {},
    store: "outbox",
    maxAgeMs: -1,
    concurrency: 0.5,
    maxAge: 1,
    headers: {},
  };
  for (const [name, value] of Object.entries(options)) {
    assert.throws(() => new RecoveryQueue({ ...base, [name]: value }), {
      name: "TypeError",
      message: RegExp(`"${name}"`),
    });
  }
  const { queue, store } = openQueue(t);
  const inits = {
    slot: 3,
    lookup: () => {},
    onStatus: () => {},
    signal: new AbortController().signal,
    deadline: 1,
    jobId: "",
    body: {},
  };
  for (const [name, value] of Object.entries(inits)) {
    await assert.rejects(queue.add(url, post("a", { [name]: value })), {
      name: "TypeError",
      message: RegExp(`"${name}"`),
    });
  }
  await assert.rejects(queue.retry("a", { force: "yes" }), /"force"/);
  await assert.rejects(openQueue(t, { owner: () => ({ id: 1 }) }).queue.add(url), /"owner"/);
  assert.deepEqual(await store.list(), []);
});

test("options of Infinity survive storage", async (t) => {
  const server = await serve(t, ok);
  const limits = { deadlineMs: Infinity, maxAttempts: Infinity, maxBodyBytes: Infinity, backoff: { maxMs: Infinity } };
  const { queue } = openQueue(t, { maxAgeMs: Infinity, keepMs: Infinity });
  assertHas(await queue.send(server.url, post("a", limits)), { state: "succeeded" });
  assertHas(await queue.drain(), { wakeAt: undefined });
});

test("past a limit, add rejects with the cause and the stored jobs stay", async (t) => {
  const { queue } = openQueue(t, { maxJobs: 2, maxRequestBytes: 10 });
  const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(4)) });
  for (const body of ["x".repeat(11), "จองห", new Blob([new Uint8Array(11)]), endless]) {
    assertHas(await rejection(queue.add(url, post("big", { body }))), { code: "too_large" });
  }
  assertHas(await rejection(queue.add(url + "x".repeat(70_000))), { code: "too_large" });
  const results = await Promise.allSettled(["0123456789", "b", "c"].map((id) => queue.add(url, post(id))));
  assert.deepEqual(
    results.map(({ reason }) => reason?.code),
    [undefined, undefined, "queue_full"],
  );
  assertHas(await queue.add(url, post("b")), { state: "pending" });
  await queue.cancel("b");
  await queue.add(url, post("c"));
  assert.equal((await queue.list()).length, 3);
});

test("with no IndexedDB, add rejects with the cause", async (t) => {
  const error = await rejection(openQueue(t, { store: indexedDbStore("outbox") }).queue.add(url));
  assert.ok(error instanceof QueueError);
  assert.match(`${error.code} ${error.message}`, /^storage .*(indexedDB|Web Locks|navigator)/);
});

test("a store that fails at any one write rejects add or delays the job, and causes no doubt", async (t) => {
  for (const failing of [2, 3, 4]) {
    const server = await serve(t, ok);
    const [store, full] = [memoryStore(), new DOMException("no room", "QuotaExceededError")];
    let writes = 0;
    const swap = (...write) => (++writes === failing ? Promise.reject(full) : store.swap(...write));
    const { queue, errors } = openQueue(t, { store: { ...store, swap }, concurrency: 1 });
    await queue.add(server.url, post("a"));
    await queue.add(server.url, post("b")).catch((error) => errors.push(error));
    queue.start();
    assertHas(await ended(queue, "a"), { state: "succeeded", attempts: 1 });
    assert.deepEqual(
      errors.map(({ code, cause }) => [code, cause]),
      [["storage", full]],
    );
    assert.equal(bodies(server).filter((id) => id === "a").length, 1);
  }
});

test("a damaged or newer record is reported once and kept, and the others run", async (t) => {
  const server = await serve(t, ok);
  const { queue: writer, store } = openQueue(t);
  const damage = {
    cut: (record) => ({ record: record.slice(0, 50) }),
    empty: () => ({ record: "null" }),
    newer: (record) => ({ record: record.replace('"version":1', '"version":2') }),
    doubt: (record) => ({ record: record.replace('"doubtful":false', '"doubtful":"true"') }),
    misfiled: (record) => ({ record: record.replace('"jobId":"misfiled"', '"jobId":"other"') }),
    wording: (record) => ({ record: record.replace('"options":{', '"options":{"locale":7,') }),
    bodiless: (record) => ({ record, body: null }),
  };
  for (const id of Object.keys(damage)) await writer.add(server.url, post(id));
  for (const { key, record } of await store.list())
    await store.swap(key, record, damage[JSON.parse(record).jobId](record));
  const damaged = await store.list();

  const { queue, errors } = openQueue(t, { store });
  await queue.add(server.url, post("good"));
  await queue.drain();
  await queue.drain();
  assert.deepEqual([bodies(server), (await queue.list()).length], [["good"], 1]);
  const expected = Object.keys(damage).map((id) => (id === "newer" ? "newer_record" : "corrupt_record"));
  assert.deepEqual(
    errors.map(({ code }) => code),
    expected,
  );
  assertHas(await rejection(queue.add(server.url, post("newer"))), { code: "newer_record" });
  assert.deepEqual((await store.list()).slice(0, -1), damaged);
  await queue.dismiss("cut");
  assert.equal((await store.list()).length, damaged.length);
});

test("records of format version 1 still open and run", async (t) => {
  const { writtenAt, rows } = JSON.parse(readFileSync(new URL("format-v1.json", import.meta.url), "utf8"));
  const [store, now, calls] = [memoryStore(), Date.now, []];
  const shift = writtenAt + 3_600_000 - now();
  t.mock.method(Date, "now", () => now() + shift);
  for (const { key, slot, record, body } of rows) {
    await store.swap(key, undefined, { record: JSON.stringify(record), slot, body: body && Buffer.from(body, "hex") });
  }
  const fetch = async (to, { method = "GET", body = "" }) => {
    calls.push(`${method} ${new URL(to).pathname} ${Buffer.from(body).toString("hex")}`);
    return new Response("");
  };
  const { queue, errors } = openQueue(t, { store, owner: () => "ann", client: { fetch }, concurrency: 1 });
  assertHas(await queue.add(`${url}book`, post("queued")), { state: "pending", slot: "seat" });
  await queue.drain();
  // The PUT waits for the POST to its path, which the server has told to wait.
  const limited = await queue.get("limited");
  assert.deepEqual([limited.state, (await queue.get("binary")).state], ["pending", "pending"]);
  await queue.cancel("limited");
  await queue.drain();
  const states = Object.fromEntries((await queue.list()).map(({ jobId, state }) => [jobId, state]));
  const [failed, unknown, succeeded] = ["failed", "unknown", "succeeded"];
  assert.deepEqual(states, {
    done: succeeded,
    failed,
    limited: "cancelled",
    sending: unknown,
    lookup: succeeded,
    queued: succeeded,
    binary: succeeded,
  });
  assert.deepEqual(calls.toSorted(), ["GET /by-ref/lookup ", "POST /book 717565756564", "PUT /book 00ff0d0a"]);
  assert.deepEqual(errors, []);
});
