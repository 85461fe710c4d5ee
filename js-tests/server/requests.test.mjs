// When two requests are one, and the options that change that, on the function and both middlewares.

import assert from "node:assert/strict";
import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import express4 from "express4";
import { Hono } from "hono";
import multer from "multer";
import { ResilientFetch } from "resilient-fetch";
import { admin, idempotent, memoryLedger, resumable, sqliteLedger } from "resilient-fetch/server";
import { seeded } from "../support/random.mjs";
import { booked, fails, gate, sqliteTools } from "./conformance.mjs";
import { listen, temporaryFile } from "./setup.mjs";

const base = { scope: "ann", onError() {} };
const typed = (type) => (body) => ({ body, headers: { "content-type": type } });
const [json, urlencoded, text] = ["application/json", "application/x-www-form-urlencoded", "text/plain"].map(typed);
const query = (search) => ({ search: `?${search}` });

function form(...entries) {
  const body = new FormData();
  for (const entry of entries) body.append(...entry);
  return { body };
}

const post = (url, key, { search = "", headers, body } = {}) =>
  fetch(`${url}/${search}`, { method: "POST", body, headers: { ...(key && { "idempotency-key": key }), ...headers } });

const onHono = (t, ...chain) => listen(t, getRequestListener(new Hono().post("/", ...chain).fetch));

function onExpress(make, ...parsers) {
  return (t, ledger, options, act = () => {}) => {
    const app = make().set("env", "test");
    app.post("/", ...parsers, idempotent.express(ledger, options), async (req, res, next) => {
      const body = req.readableEnded ? JSON.stringify(req.body) : `${Buffer.concat(await Array.fromAsync(req))}`;
      const url = JSON.stringify([req.url, req.originalUrl, req.query]);
      Promise.try(act, res.locals.tx).then(() => res.status(201).json({ body, url }), next);
    });
    return listen(t, app);
  };
}

/** Each handler runs `act(tx)`, and answers with the body and URL that it got. */
const APPS = {
  idempotent(t, ledger, options, act = () => {}) {
    const handler = async (request, { tx }) => (
      await act(tx),
      Response.json({ body: await request.text(), url: request.url }, { status: 201 })
    );
    return onHono(t, (c) => idempotent(ledger, c.req.raw, handler, options));
  },
  Hono: (t, ledger, options, act = () => {}) =>
    onHono(t, idempotent.hono(ledger, options), async (c) => {
      await act(c.get("tx"));
      return c.json({ body: await c.req.text(), url: JSON.stringify([c.req.url, c.req.query()]) }, 201);
    }),
  Express: onExpress(express),
  "Express 4, after its parsers": onExpress(express4, express4.json(), express4.urlencoded({ extended: true })),
  "Express, after its parsers": onExpress(express, express.json(), express.urlencoded(), multer().any()),
};

const scan = (bytes) => ["passport", new Blob([bytes]), "scan.png"];
const SAME = [
  [json('{"room":7,"nights":2}'), json('{"nights":2,"room":7}')],
  [json('{"nights":2,"room":7}'), json(' {\n "room" : 7,\t"nights": 2 }')],
  [json('[{"b":{"d":"1 2","c":null},"a":"é"}]'), json('[{"a":"\\u00e9","b":{"c":null,"d":"1 2"}}]')],
  [urlencoded("a=1&b=2"), urlencoded("b=2&a=1")],
  [query("b=2&a=1&a=3"), query("a=1&b=2&a=3")],
  [form(["b", "2"], scan("1"), ["a", "1"]), form(["a", "1"], ["b", "2"], scan("1"))],
];
const DIFFERENT = [
  [json("[1,2]"), json("[2,1]")],
  [json('{"b":"1 2","a":1}'), json('{"b":"12","a":1}')],
  [json('{"b":1,"a":1}'), json('{"b":"1","a":1}')],
  [json('{"b":"n1","a":1}'), json('{"b":1,"a":1}')],
  [json('{"__proto__":1,"a":1}'), json('{"a":1,"__proto__":2}')],
  [urlencoded("a=1&a=2"), urlencoded("a=2&a=1")],
  [query("a=1&a=2"), query("a=2&a=1")],
  [query("r[][a]=1&r[][b]=2&r[][a]=3"), query("r[][a]=1&r[][a]=3&r[][b]=2")],
  [form(["a", "1"], ["a", "2"]), form(["a", "2"], ["a", "1"])],
  [form(["b", "1"], scan("1")), form(["b", "1"], scan("2"))],
  [text('{"b":1,"a":2}'), text('{"a":2,"b":1}')],
];
/** A parser has lost these differences before the middleware comes. */
const AS_WRITTEN = [
  [json('{"id":9007199254740993,"a":1}'), json('{"id":9007199254740992,"a":1}')],
  [json('{"b":1.0,"a":1}'), json('{"b":1,"a":1}')],
  [json('{"b":1,"a":'), json('{"b":1, "a":')],
  [json(`${"[".repeat(1e5)}1${"]".repeat(1e5)}`), json(`${"[".repeat(1e5)}2${"]".repeat(1e5)}`)],
  [json(Buffer.from('["\xfe"] ', "latin1")), json(Buffer.from('["\xff"] ', "latin1"))],
];

async function statusesOf(url, pairs) {
  const statuses = [];
  for (const pair of pairs) {
    const key = crypto.randomUUID();
    assert.equal((await post(url, key, pair[0])).headers.get("x-job-state"), null);
    const again = await post(url, key, pair[1]);
    statuses.push(again.headers.has("idempotent-replayed") ? "replayed" : again.status);
  }
  return statuses;
}

const all = (pairs, status) => pairs.map(() => status);

for (const [name, start] of Object.entries(APPS)) {
  const isParsed = name.includes("parsers");

  test(`${name}: only the order of names and JSON's white space are no difference`, async (t) => {
    const [url, different] = [await start(t, memoryLedger(), base), [...DIFFERENT, ...(isParsed ? [] : AS_WRITTEN)]];
    assert.deepEqual(await statusesOf(url, SAME), all(SAME, "replayed"));
    assert.deepEqual(await statusesOf(url, different), all(different, 422));
  });

  test(`${name}: fingerprint stands for the query and body, and may read the body`, async (t) => {
    let suffix = "";
    const bodyOf = (given) => given.req?.json?.() ?? given.json?.() ?? given.body ?? { room: 7 };
    const url = await start(t, memoryLedger(), {
      ...base,
      fingerprint: async (it) => (await bodyOf(it)).room + suffix,
    });
    const first = json('{"room":7,"at":1}');
    assert.equal((await (await post(url, "a", first)).json()).body, first.body);
    const other = await post(url, "a", { ...json('{"room":7,"at":2}'), search: "?at=2" });
    assert.equal(other.headers.get("idempotent-replayed"), "true");
    suffix = "changed";
    assert.equal((await post(url, "a", first)).status, 422);
  });

  test(`${name}: with required false, a request with no key runs unrecorded`, async (t) => {
    for (const transaction of [false, true]) {
      const db = new DatabaseSync(":memory:");
      const [sql, thens] = [sqliteTools(db), [booked, booked, fails, booked]];
      const act = (tx) => ((transaction ? tx : db).exec("INSERT INTO bookings (room) VALUES (1)"), thens.shift()());
      const url = await start(t, sqliteLedger(db), { ...base, required: false, transaction }, act);
      const statuses = [];
      for (const key of [null, null, null, "a", "a", "k".repeat(256)]) statuses.push((await post(url, key)).status);
      assert.deepEqual([statuses, sql.count()], [[201, 201, 500, 201, 201, 400], transaction ? 3 : 4]);
      assert.equal(db.prepare("SELECT * FROM resilient_fetch_ledger").all().length, 1);
    }
  });

  test(`${name}: a copy that comes while the first runs is told when to ask again, and ctx is used`, async (t) => {
    const [held, kept] = [gate(), []];
    const url = await start(t, memoryLedger(), { ...base, ctx: { waitUntil: (work) => kept.push(work) } }, held.work);
    const first = post(url, "a");
    await held.started;
    const copy = await post(url, "a");
    held.go();
    assert.deepEqual(
      [copy.status, copy.headers.get("retry-after"), (await first).status, kept.length],
      [409, "1", 201, 2],
    );
  });

  test(`${name}: a fence's token in the query is no part of the request`, async (t) => {
    const ledger = memoryLedger();
    const url = await start(t, ledger, base);
    const { fence } = await (await idempotent.status(ledger, "a§", base)).json();
    const late = await post(url, "a", query("room=7"));
    assert.deepEqual([late.status, (await late.json()).fence], [428, fence]);
    assert.match(late.headers.get("access-control-expose-headers"), /x-job-ledger/);
    const seen = (await (await post(url, "a", query(`room=7&x-job-fence=${fence}`))).json()).url;
    assert.deepEqual([/room=7/.test(seen), /fence/.test(seen)], [true, false]);
    assert.equal((await post(url, "a", query("room=7"))).headers.get("idempotent-replayed"), "true");
  });

  test(`${name}: a key keeps whose job it is, and a label that cannot be kept holds nothing up`, async (t) => {
    const [ledger, errors] = [memoryLedger(), []];
    const labels = [async () => ({ guest: "Hà" }), () => "é".repeat(512), fails];
    const options = { ...base, label: () => labels.shift()(), onError: (error) => errors.push(error.message) };
    const url = await start(t, ledger, options, () => Promise.reject(new Error("cut off")));
    for (const key of "abc") await post(url, key, query("token=secret"));
    const { jobs } = await admin(ledger).list();
    assert.deepEqual(jobs.map(({ jobId, method, path, label }) => [jobId, method, path, label]).toSorted(), [
      ["a", "POST", "/", { guest: "Hà" }],
      ["b", "POST", "/", undefined],
      ["c", "POST", "/", undefined],
    ]);
    assert.match(errors.filter((message) => message !== "cut off").join(), /"label" must be .*,it broke$/);
  });
}

test("JSON in any order and spacing is one request, and any changed value is another", async () => {
  const [random, ledger] = [seeded(1), memoryLedger()];
  const pick = (items) => items[Math.floor(random() * items.length)];
  const WORDS = ["", "n1", "s", '"', "\\", "1", "-1e5", " ", "😀", "\ud800", "{", "10", "9"];
  const some = (make) => Array.from({ length: pick([0, 1, 2, 3]) }, make);
  const draw = (depth) =>
    pick([
      () => pick([...WORDS, 0, -1.5, 1e21, null, true]),
      () => (depth > 0 ? some(() => draw(depth - 1)) : 1),
      () => (depth > 0 ? Object.fromEntries(some(() => [pick(WORDS), draw(depth - 1)])) : 2),
    ])();
  const spell = (value) => {
    if (Array.isArray(value)) return `[${value.map(spell).join(pick([",", " ,\n"]))}]`;
    if (typeof value !== "object" || !value) return JSON.stringify(value) + pick(["", " "]);
    const members = Object.entries(value).map(([name, it]) => `${spell(name)}:${spell(it)}`);
    return `{${members.toSorted(() => random() - 0.5)}}`;
  };
  for (let round = 0; round < 500; round++) {
    const [first, other] = [draw(3), draw(3)];
    const send = async (value) => {
      const init = {
        method: "POST",
        body: spell(value),
        headers: { ...json().headers, "idempotency-key": `${round}` },
      };
      return (await idempotent(ledger, new Request("http://127.0.0.1/", init), booked, base)).status;
    };
    const isSame = await Promise.try(assert.deepEqual, first, other).then(
      () => true,
      () => false,
    );
    assert.deepEqual([await send(first), await send(first), await send(other)], [201, 201, isSame ? 201 : 422]);
  }
});

test("a file that multer has put on disk is compared by its bytes", async (t) => {
  const url = await onExpress(express, multer({ dest: dirname(temporaryFile()) }).any())(t, memoryLedger(), base);
  const pairs = ["pay 100", "pay 900"].map((bytes) => [form(scan("pay 100")), form(scan(bytes))]);
  assert.deepEqual(await statusesOf(url, pairs), ["replayed", 422]);
});

test("a reloaded page that writes its fields in another order gets the first answer", async (t) => {
  const [ledger, runs] = [memoryLedger(), []];
  const url = await APPS.Hono(t, ledger, base, () => runs.push(1));
  await post(url, "a", json('{"room":7,"nights":2}'));
  const client = new ResilientFetch({
    fetch: (input, init) => (init.method === "POST" ? fetch(input, init) : idempotent.status(ledger, "a", base)),
  });
  const init = { method: "POST", ...json('{"nights":2,"room":7}'), jobId: "a", resume: true, lookup: "/{jobId}" };
  assert.deepEqual([(await client.send(url, init)).state, runs.length], ["succeeded", 1]);
});

test("resumable compares requests in the same way, and its middlewares take ctx", async (t) => {
  const kept = [];
  const options = { ...base, ctx: { waitUntil: (work) => kept.push(work) } };
  for (const url of [
    await onHono(t, resumable.hono(memoryLedger(), options), booked),
    await listen(
      t,
      express().post("/", resumable.express(memoryLedger(), options), (_, res) => res.json({})),
    ),
  ]) {
    assert.deepEqual(await statusesOf(url, [SAME[0], DIFFERENT[0]]), ["replayed", 422]);
    assert.equal(kept.splice(0).length, 4);
  }
});
