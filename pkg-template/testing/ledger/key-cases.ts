// `idempotent` and `once`.

import { ResilientFetch } from "../../index.js";
import type { OnceResult } from "../../server.js";
import { booked, fails, gate, shown, sleep, stateOf } from "./actors.js";
import type { Cases } from "./case.js";
import { matches, same } from "./expect.js";

const summary = ({ state, value, replayed }: OnceResult<unknown>) => [state, value, replayed];

/** With or without `transaction`. */
export const KEY_CASES: Cases = {
  async "the handler runs once, and repeats and look-ups get its answer"(user) {
    same(await stateOf(user.status("a")), [404, null]);
    const echo = async (request: Request) =>
      new Response(await request.text(), { status: 201, headers: { location: "/7" } });
    same(await shown(user.post("a", echo)), [201, null, "room 1"]);
    const again = await user.post('"a"');
    same([again.headers.get("location"), again.headers.get("idempotent-replayed")], ["/7", "true"]);
    same(await shown(again), [201, "succeeded", "room 1"]);
    same(await shown(user.status("a")), [200, "succeeded", "room 1"]);
    same([user.runs, user.errors], [1, []]);
  },

  async "of 30 copies at once one runs, and the rest hear that while it does"(user) {
    const [held, seen] = [gate(), [] as unknown[]];
    const copies = Array.from({ length: 30 }, async () => seen.push(await stateOf(user.post("a", held.work))));
    await held.started;
    for (let tries = 0; seen.length < 29 && tries < 1000; tries++) await sleep(5);
    same(await stateOf(user.status("a")), [202, "pending"]);
    held.go();
    await Promise.all(copies);
    same(seen, [...Array.from({ length: 29 }, () => [409, "pending"]), [201, null]]);
    same(user.runs, 1);
  },

  async "repeats at once all get the answer"(user) {
    await user.post("a");
    const repeats = await Promise.all(Array.from({ length: 20 }, () => stateOf(user.post("a"))));
    same(new Set(repeats.map(String)), new Set(["201,succeeded"]));
  },

  async "another body or path under a used key is a 422"(user) {
    await user.post("a");
    for (const change of [{ body: "room 2" }, { path: "/book?x=1" }]) {
      same(await stateOf(user.post("a", booked, change)), [422, "failed"]);
    }
    same(user.runs, 1);
  },

  async "a bad key or an oversized body is refused, and an endless one is not read"(user) {
    const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1000)) });
    same((await user.post("a", booked, { body: endless, maxRequestBytes: 5000 })).status, 413);
    for (const key of [undefined, "k".repeat(256)]) same((await user.post(key)).status, 400);
    same([user.runs, (await user.status("a")).status], [0, 404]);
  },

  async "any key, scope and bytes are kept as they are, and scopes never meet"(user) {
    const [key, bytes] = ["'); SELECT $1, ? --\\", Uint8Array.from({ length: 256 }, (_, byte) => byte)];
    const scopes = ["o'brien\0", "o'brien", "Hà 🛏", "\ud800"].map((name) => name + crypto.randomUUID());
    for (const scope of scopes) {
      same((await user.status(key, { scope })).status, 404);
      await user.post(key, () => new Response(bytes), { scope, body: bytes });
      same(new Uint8Array(await (await user.status(key, { scope })).arrayBuffer()), bytes);
    }
  },

  async "an empty, a huge and an accepted answer are all remembered"(user) {
    await user.post("empty", () => new Response(null, { status: 204 }));
    await user.post("accepted", () => new Response("soon", { status: 202 }));
    same((await (await user.post("huge", () => new Response("x".repeat(2e6)))).text()).length, 2e6);
    for (const key of ["empty", "huge"]) same(await shown(user.post(key)), [204, "succeeded", ""]);
    same([await shown(user.status("accepted")), user.runs], [[202, "pending", "soon"], 3]);
  },

  async "a refusal frees the key, for a corrected request too"(user) {
    same(await shown(user.post("a", () => new Response("taken", { status: 409 }))), [409, null, "taken"]);
    same((await user.status("a")).status, 404);
    same((await user.post("a", booked, { body: "room 2" })).status, 201);
  },

  async "a key expires"(user) {
    await user.post("a", booked, { ttlMs: 1 });
    await sleep(20);
    same((await user.status("a")).status, 404);
    same(await stateOf(user.post("a", booked, { body: "room 2" })), [201, null]);
    same((await user.status("a")).status, 200);
  },

  async "a key that is used again after it has expired keeps only its new answer"(user) {
    await user.post("a", () => new Response("old"), { ttlMs: 1 });
    await sleep(20);
    await user.post("a", () => new Response("new"));
    same(await shown(user.post("a")), [200, "succeeded", "new"]);
  },

  async "once gives the first result, through JSON, whatever the order of the key's properties"(user) {
    const work = () => ({ at: new Date(0), gone: undefined });
    const value = { at: "1970-01-01T00:00:00.000Z" };
    same(summary(await user.once(["t", { a: 1, b: [{ c: 2, d: 3 }] }], work)), ["succeeded", value, false]);
    same(summary(await user.once(["t", { b: [{ d: 3, c: 2 }], a: 1 }], fails)), ["succeeded", value, true]);
    for (const [key, result] of [
      ["t", undefined],
      [["t"], null],
      ['["t"]', 0],
    ] as [string | string[], unknown][]) {
      same(summary(await user.once(key, () => result)), ["succeeded", result, false]);
      same(summary(await user.once(key, fails)), ["succeeded", result, true]);
    }
  },

  async "once's key differs by scope, and no request can reach its row"(user) {
    const { value: key } = await user.once("a", (given) => given.key);
    same((await user.once("a", (given) => given.key, { scope: crypto.randomUUID() })).value === key, false);
    for (const id of ["a", `${key as string}`]) same((await user.status(id)).status, 404);
  },

  async "a concurrent once waits for the result, up to waitMs"(user) {
    const held = gate(() => 7);
    const first = user.once("a", held.work);
    await held.started;
    const waiting = user.once("a", fails);
    same(summary(await user.once("a", fails, { waitMs: 30 })), ["pending", undefined, false]);
    held.go();
    same((await Promise.all([first, waiting])).map(summary), [
      ["succeeded", 7, false],
      ["succeeded", 7, true],
    ]);
  },

  async "a result that cannot be kept is still a success, and says so"(user) {
    for (const [key, result] of Object.entries({ big: "x".repeat(2e6), odd: 1n })) {
      same((await user.once(key, () => result)).value, key === "big" ? result : undefined);
      const again = await user.once(key, fails);
      same(summary(again), ["succeeded", undefined, true]);
      matches(again.message, /not kept/);
    }
  },
};

const refusedAs = (jobId: string) =>
  new ResilientFetch({ fetch: async () => new Response("", { status: 400 }) })
    .fetch("http://127.0.0.1/", { method: "POST", jobId })
    .then((response) => Promise.reject(new Error("refused", { cause: response })));

export const LEASE_CASES: Cases = {
  async "a handler that throws or answers 500 is not run again"(user) {
    same(await stateOf(user.post("threw", fails)), [502, "unknown"]);
    same(await stateOf(user.post("threw")), [502, "unknown"]);
    await user.post("500", () => new Response("oops", { status: 500 }));
    same(await shown(user.post("500")), [500, "unknown", "oops"]);
    same(await stateOf(user.status("500")), [502, "unknown"]);
    same([user.runs, user.errors], [2, ["it broke"]]);
  },

  async "an event stream is recorded at its end, and one that breaks leaves doubt"(user) {
    for (const [key, expected] of Object.entries({ ends: ["data: 1\n\n", 200], breaks: ["cut", 502] })) {
      let outlet!: ReadableStreamDefaultController<Uint8Array>;
      const body = new ReadableStream<Uint8Array>({ start: (given) => void (outlet = given) });
      const response = await user.post(
        key,
        () => new Response(body, { headers: { "content-type": "text/event-stream" } }),
      );
      outlet.enqueue(new TextEncoder().encode("data: 1\n\n"));
      same([response.headers.get("x-job-commit"), (await user.status(key)).status], ["pending", 202]);
      if (key === "ends") outlet.close();
      else outlet.error(new Error("it broke"));
      same([await response.text().catch(() => "cut"), (await user.status(key)).status], expected);
    }
  },

  async "generate work that threw is run again, by one caller"(user) {
    same((await user.once("a", fails, { effect: "generate" })).state, "failed");
    const later = await Promise.all([1, 2, 3].map((value) => user.once("a", () => value, { effect: "generate" })));
    same([new Set(later.map(({ value }) => value)).size, later[0]!.state, user.runs], [1, "succeeded", 2]);
  },

  async "a slow handler keeps its lease"(user) {
    const held = gate();
    const first = user.post("a", held.work, { leaseMs: 900 });
    await held.started;
    await sleep(1100);
    same(await stateOf(user.status("a")), [202, "pending"]);
    held.go();
    await first;
    same((await user.status("a")).status, 200);
  },

  async "work that throws is unknown for good, unless its own job failed"(user) {
    for (const [key, work] of Object.entries({ threw: fails, other: () => refusedAs("another job") })) {
      same((await user.once(key, work)).state, "unknown");
      same((await user.once(key, () => 7)).state, "unknown");
    }
    same((await user.once("own", ({ key }) => refusedAs(key))).state, "failed");
    same([summary(await user.once("own", () => 7)), user.runs], [["succeeded", 7, false], 4]);
  },
};
