// One rule says which names are credentials and accounts. Each user of the rule is asked about each spelling.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { ok, quick, reply, reset, serve, withLookup } from "../support/server.mjs";
import { lookup, post } from "./setup.mjs";

const credentialNames = ["Door-Badge"];
const ROLES = {
  credential: ["private token", "access token", "x api key", "client secret", "x amz security token", "door badge"],
  account: ["stripe account", "openai organization", "x tenant id"],
  other: ["page token", "next page token", "x client request token", "sort key", "author"],
};
const EXPECTED = {
  credential: { lookup: true, standby: false, stored: false },
  account: { lookup: true, standby: true, stored: true },
  other: { lookup: false, standby: true, stored: true },
};

function spellings(name) {
  const words = name.split(" ");
  const capitals = words.map((word) => word[0].toUpperCase() + word.slice(1));
  const camel = words[0] + capitals.slice(1).join("");
  return [capitals.join("-"), words.join("_"), words.join("_").toUpperCase(), words.join("."), camel];
}

/** Where `value` gets to, in a call with this query and these headers. */
async function reachOf(t, value, query, headers) {
  const holds = (call) => JSON.stringify([call.url, call.headers]).includes(value);
  const first = await serve(t, withLookup([reset], [ok, reply(503)]));
  const standby = await serve(t, ok);
  const endpoints = [{ baseUrl: first.url }, { baseUrl: standby.url, weight: 0 }];
  const client = new ResilientFetch({ ...quick, credentialNames, endpoints });
  await client.send(`/book${query}`, { ...post, headers, lookup });
  await client.send(`/rooms${query}`, { headers });
  assert.ok(holds(first.calls[0]));
  const queue = new RecoveryQueue({ client, store: memoryStore(), owner: null });
  const stored = await queue.add(`/book${query}`, { ...post, headers }).then(Boolean, (error) => {
    assert.ok(error instanceof TypeError && !error.message.includes(value), error);
    return false;
  });
  return { lookup: holds(first.calls[1]), standby: holds(standby.calls[0]), stored };
}

for (const [role, names] of Object.entries(ROLES)) {
  for (const name of names) {
    test(`"${name}" has the role ${role} in look-ups, failover and the queue, however it is spelled`, async (t) => {
      // A look-up carries every header that is not about the request itself.
      const asHeader = { ...EXPECTED[role], lookup: true };
      for (const spelled of spellings(name)) {
        assert.deepEqual(await reachOf(t, "v4lue", "", { [spelled]: "v4lue" }), asHeader, spelled);
        assert.deepEqual(await reachOf(t, "v4lue", `?a=1&${spelled}=v4lue`), EXPECTED[role], `?${spelled}`);
      }
    });
  }
}

test("a parameter's name is decoded first, and each of its values counts", async (t) => {
  for (const query of ["access%5Ftoken=", "access+token=", "auth[token]=", "token[]=", "token=a&token="]) {
    assert.deepEqual(await reachOf(t, "v4lue", `?${query}v4lue`), EXPECTED.credential, query);
  }
});

test("?key is kept from a standby and from storage only if it is a Google key", async (t) => {
  assert.deepEqual(await reachOf(t, "AIzaV4lue", "?key=AIzaV4lue"), EXPECTED.credential);
  assert.deepEqual(await reachOf(t, "theme", "?key=theme"), { lookup: true, standby: true, stored: true });
});

test("Idempotency-Key is no credential", async (t) => {
  const { standby, stored } = await reachOf(t, "v4lue", "", { "Idempotency-Key": "v4lue" });
  assert.deepEqual([standby, stored], [true, true]);
});
