// Each way in beside what a user would otherwise write, over a stub fetch.

import ky from "ky";
import OpenAI from "openai";
import { ResilientFetch } from "resilient-fetch";
import { proxy } from "resilient-fetch/workers";
import { median, microseconds, table, withSpread } from "./report.mjs";

const [WARM_UP_ROUNDS, ROUNDS] = [20, 21];
const SIZES = { "100 B": 100, "1 MB": 1e6 };
const url = "http://127.0.0.1/v1/rooms";

/** @typedef {() => Promise<unknown>} Call */

/** @type {(bytes: number) => [name: string, peer: string, own: Call, peers: Call][]} Both bodies have that size. */
function waysAt(bytes) {
  const content = "".padEnd(bytes, 'The room, "12", is free from May 3 to 9.\n');
  const body = JSON.stringify({ choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }] });
  const encoded = new TextEncoder().encode(body);
  const fetch = async () => new Response(encoded, { headers: { "content-type": "application/json" } });
  const [client, peer] = [new ResilientFetch({ fetch }), ky.create({ fetch })];
  const post = () => ({ method: "POST", body, signal: new AbortController().signal });
  const chat = (/** @type {object} */ options) => {
    const sdk = new OpenAI({ apiKey: "none", baseURL: "http://127.0.0.1/v1", ...options });
    return () => sdk.chat.completions.create({ model: "any", messages: [{ role: "user", content }] });
  };
  const incoming = () => new Request(url, post());
  return [
    [
      "`fetch`, a POST with a signal",
      "ky",
      async () => (await client.fetch(url, post())).json(),
      () => peer(url, post()).json(),
    ],
    ["`send`, a GET", "ky", async () => (await client.send(url)).response?.json(), () => peer(url).json()],
    [
      "`send`, a POST",
      "ky",
      async () => (await client.send(url, post())).response?.json(),
      () => peer(url, post()).json(),
    ],
    ["`sdkFetch` in OpenAI's SDK", "the SDK alone", chat({ fetch: client.sdkFetch }), chat({ fetch })],
    ["`proxy`", "ky", async () => (await proxy(client, incoming(), url)).json(), () => peer(incoming()).json()],
  ];
}

export default async function ways() {
  /** @type {string[][]} */
  const rows = [];
  for (const bytes of Object.values(SIZES)) {
    const all = waysAt(bytes).map(([name, peer, own, peers]) => ({ name, peer, own, peers, rounds: [] }));
    // The ways take turns, so that the first does not pay for compiling the code that they share.
    for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
      for (const { own, peers, rounds } of all) rounds.push([await microseconds(own), await microseconds(peers)]);
    }
    for (const [index, { name, peer, rounds }] of all.entries()) {
      const warm = rounds.slice(-ROUNDS);
      (rows[index] ??= [name, peer]).push(
        median(warm.map(([time]) => time)).toFixed(0),
        withSpread(warm.map(([time, other]) => time / other)),
      );
    }
  }
  return table(["Way in", "Peer", ...Object.keys(SIZES).flatMap((size) => [`${size}, µs`, "× peer"])], rows);
}
