// The rows that `idempotent` and `consumeBatch` write, the objects that hold them, and what is said on the way.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { consumeBatch, idempotent, JobLedger } from "resilient-fetch/workers";
import { namespaceOf } from "./objects.mjs";
import { assertPinned, fakeFetch, lostAnswer, stopClocks } from "./pinned.mjs";
import { form } from "./requests.mjs";

const url = "https://api.test/book";
const post = (key, init, to = url) =>
  new Request(to, { method: "POST", body: "room 1", ...init, headers: { "idempotency-key": key, ...init?.headers } });
const booked = () => new Response("booked");

/** Tokens are random, so each is replaced by its number. */
function withTokensNumbered(value) {
  const tokens = [];
  const number = (token) => `token ${tokens.indexOf(token) + 1 || tokens.push(token)}`;
  return JSON.parse(JSON.stringify(value, (name, v) => (name === "token" && typeof v === "string" ? number(v) : v)));
}

/** What version 0.1.0 reads of a message. It ignores the fields that have been added since. */
function asReleased({ asked: [{ canonical: _canonical, job: _job, terms, ...order }, body], answered }) {
  return { asked: [{ ...order, terms: terms && { ...terms, keepUnknownMs: undefined } }, body], answered };
}

const RELEASED_COLUMNS = "key, version, standing, fingerprint, token, busy_until, expires_at, content, body";

const contentsOf = ({ states, messages }) =>
  withTokensNumbered({
    messages: messages.map(asReleased),
    objects: Object.entries(states).map(([name, state]) => ({
      name,
      schema: state
        .schema()
        .filter((sql) => !sql.startsWith("CREATE INDEX ledger_open"))
        .map((sql) => sql.replace(",started_at REAL,job TEXT,notes TEXT", "")),
      rows: state
        .rows(`SELECT ${RELEASED_COLUMNS} FROM ledger ORDER BY key`)
        .map((row) => ({ ...row, content: JSON.parse(row.content) })),
    })),
  });

test("the names of the objects", async () => {
  const names = {};
  for (const scope of ["ann", "Hà", "Há", 'ก"\\\n🛏', "\ud800"]) {
    const ledger = namespaceOf(JobLedger);
    await idempotent(ledger, post("a"), booked, { scope });
    names[scope] = Object.keys(ledger.states).join();
  }
  assertPinned("ledger-names", names);
});

test("request fingerprints", async () => {
  const ledger = namespaceOf(JobLedger);
  for (const request of [
    post("empty", { body: null }),
    post("text", { body: "phòng 1 🛏" }),
    post("bytes", { method: "PUT", body: new Uint8Array([0, 128, 255]) }),
    post("url", {}, "https://bücher.test/phòng?tên=Hà#đầu"),
    post("form", form("first")),
    post("form-again", form("second-one")),
    post("form-quoted", form("third", 'Multipart/Mixed; Boundary="third"; charset=utf-8')),
    post('"quoted key"'),
  ]) {
    await idempotent(ledger, request, booked, { scope: "ann" });
  }
  const rows = Object.values(ledger.states)[0].rows("SELECT key, fingerprint FROM ledger");
  assertPinned("ledger-fingerprints", Object.fromEntries(rows.map(({ key, fingerprint }) => [key, fingerprint])));
});

test("a handler's rows and messages", async (t) => {
  stopClocks(t);
  const [ledger, options] = [namespaceOf(JobLedger), { scope: "ann", keepUnknownMs: 86_400_000, onError() {} }];
  const run = async (request, handler = assert.fail) => (await idempotent(ledger, request, handler, options)).status;
  const look = async (key) => (await idempotent.status(ledger, key, options)).status;
  const headers = { "content-type": "image/png", location: "/bookings/1", "set-cookie": "session=1" };
  const statuses = [
    await look("applied"),
    await run(post("applied"), async () => {
      assert.deepEqual([await run(post("applied")), await look("applied")], [409, 202]);
      return new Response(new Uint8Array([0, 10, 255]), { status: 201, headers });
    }),
    await run(post("applied")),
    await run(post("applied", { body: "room 2" })),
    await look("applied"),
    await run(post("accepted"), () => new Response(null, { status: 202 })),
    await run(post("released"), () => new Response("full", { status: 400 })),
    await run(post("doubtful"), lostAnswer),
    await run(post("doubtful")),
  ];
  assert.deepEqual(statuses, [404, 201, 201, 422, 200, 202, 400, 502, 502]);
  // A read's answer has since gained this field, which the released version ignores.
  for (const { asked, answered } of ledger.messages) if (asked[0].command === "read") delete answered[0].fingerprint;
  // A 404 has since gained a read of the retention note, in an object of its own. The released version finds no such key.
  const messages = ledger.messages.filter(({ asked }) => asked[0].key !== "retention");
  const states = Object.fromEntries(Object.entries(ledger.states).filter(([, state]) => state.schema().length > 0));
  assertPinned("ledger-handler", contentsOf({ messages, states }));
});

test("a consumer's rows and messages", async (t) => {
  const advance = stopClocks(t);
  const [ledger, steps] = [namespaceOf(JobLedger), []];
  async function deliver(id, attempts, answer, init, clientOptions) {
    const message = {
      id,
      attempts,
      body: { guest: "Hà", nights: 2n },
      ack: () => steps.push(`${id} ack`),
      retry: ({ delaySeconds }) => steps.push(`${id} retry ${delaySeconds}`),
    };
    await consumeBatch(
      { queue: "đặt phòng", messages: [message] },
      {
        ledger,
        client: new ResilientFetch({ fetch: fakeFetch(answer), ...clientOptions }),
        request: () => ({ url, method: "POST", body: "room 1", ...init }),
        deadLetter: ({ status }) => steps.push(`${id} ${status.state}`),
        backoff: { baseMs: 1000, jitter: "none" },
      },
    );
  }
  const pooled = { endpoints: [{ baseUrl: "https://api.test", keys: ["sk-one", "sk-two"] }] };
  await deliver("applied", 1, booked, { scope: "khách", jobId: "booking-1" });
  await deliver("limited", 1, () => new Response("", { status: 429, headers: { "retry-after": "30" } }));
  await deliver("unknown", 1, lostAnswer);
  await deliver("billed", 1, lostAnswer, { effect: "generate" });
  await deliver("pooled", 1, lostAnswer, { url: "/book", effect: "idempotent" }, pooled);
  advance(5000);
  await deliver("applied", 2, booked, { scope: "khách", jobId: "booking-1" });
  await deliver("limited", 2, booked);
  await deliver("billed", 2, lostAnswer, { effect: "generate" });
  assertPinned("ledger-consumer", { steps, ...contentsOf(ledger) });
});
