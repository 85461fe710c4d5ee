import assert from "node:assert/strict";
import { outcomeOf } from "resilient-fetch";

/** Reads a `client.stream` to its end. Gives its outcome, with the events `seen` and whether the loop `threw`. */
export async function drained(stream) {
  const seen = [];
  let threw = false;
  try {
    for await (const event of stream) seen.push(event);
  } catch (error) {
    // The slow tests have their own copy of the package, and so of the class.
    assert.equal(error.name, "ResilientFetchError", error.stack);
    threw = true;
  }
  return { ...(await stream.outcome), seen, threw };
}

/** A body's `text`, which is `undefined` if the read failed. */
const bodyOf = async (response) => ({ text: await response?.text().catch(() => undefined) });

/** Each way to make a call and read its answer to the end. All give the outcome. */
export const ways = {
  stream: (client, url, init) => drained(client.stream(url, init)),
  async fetch(client, url, init) {
    const response = await client.fetch(url, init);
    return { ...(await bodyOf(response)), ...outcomeOf(response) };
  },
  async send(client, url, init) {
    const outcome = await client.send(url, init);
    return { ...(await bodyOf(outcome.response)), ...outcome };
  },
};
