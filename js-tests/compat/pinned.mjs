// fixtures/ holds what version 0.1.0 stored, hashed and said to its peers. Those files never change: users have that
// data, and during a deploy both versions run at once.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

export const fixture = (name) => JSON.parse(readFileSync(new URL(`fixtures/${name}.json`, import.meta.url), "utf8"));

/** Compares as JSON does: the order of fields is free, and `undefined` is absent. */
export function assertPinned(name, actual) {
  assert.deepEqual(JSON.parse(JSON.stringify(actual)), fixture(name));
}

export const NOW = 1_800_000_000_000;

/** Stops both clocks for test `t`, and gives the function that moves them. Timers stay real. */
export function stopClocks(t) {
  let elapsed = 0;
  t.mock.method(Date, "now", () => NOW + elapsed);
  t.mock.method(performance, "now", () => 1000 + elapsed);
  return (ms) => (elapsed += ms);
}

export const hex = (bytes) => bytes && Buffer.from(bytes).toString("hex");

/** A `fetch` that opens no socket. `answer` gets each `Request`, and `.calls` keeps them. */
export function fakeFetch(answer = () => new Response("")) {
  const calls = [];
  const fetch = async (input, init) => {
    calls.push(new Request(input, init));
    return answer(calls.at(-1));
  };
  return Object.assign(fetch, { calls });
}

export function lostAnswer() {
  throw new TypeError("fetch failed", { cause: { code: "ECONNRESET" } });
}
