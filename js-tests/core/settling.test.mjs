// Every call ends by its deadline with a state that is true, whatever breaks on the way.

import assert from "node:assert/strict";
import { test } from "node:test";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { output, runModule } from "../support/child.mjs";
import { assertHas, assertOneOf, settles } from "../support/expect.mjs";
import { ok, reset, serve, withLookup, writesTo } from "../support/server.mjs";

const url = "https://api.test/book";

for (const [header, id] of [
  ["x-job-id", ".."],
  ["x-job-id", "."],
  ["idempotency-key", ".."],
  ["x-job-id", "%2e%2E"],
  ["x-job-id", "../admin?a#b"],
  ["x-job-id", "..\\admin"],
  ["x-job-id", "$'$`"],
]) {
  test(`a parent's ${header} of ${id} settles, and stays in its place in a look-up`, async (t) => {
    const server = await serve(t, withLookup([reset], [ok]));
    // In a process of its own, which must live to print.
    const state = await runModule(`import { ResilientFetch } from "resilient-fetch";
      const parent = new Request("${server.url}", { headers: ${JSON.stringify({ [header]: id })} });
      const init = { method: "POST", parent, lookup: "/jobs/{jobId}/status", deadlineMs: 3000 };
      console.log(await new ResilientFetch().send("${server.url}", init).then(({ state }) => state, ({ name }) => name));`);
    const lookups = server.calls.filter(({ method }) => method === "GET");
    for (const lookup of lookups) assert.match(lookup.url, /^\/jobs\/[^/?#]+\/status$/);
    assert.ok(writesTo(server).length <= 1);
    const [ifLookedUp, ifUnsent] = [["succeeded"], ["failed", "TypeError"]];
    assertOneOf(state, lookups.length ? ifLookedUp : writesTo(server).length ? ["unknown"] : ifUnsent);
  });
}

function locked(init) {
  const response = new Response("rooms", init);
  response.body.getReader();
  return response;
}
const withField = (name, descriptor) => (init) => Object.defineProperty(new Response("rooms", init), name, descriptor);
const refuse = () => {
  throw new Error("not supported by this mock");
};

const AWKWARD = {
  "whose body is locked": locked,
  "whose body has been read": (init) => {
    const response = new Response("rooms", init);
    return response.text().then(() => response);
  },
  "that is frozen, with no body": (init) => Object.freeze(new Response(null, init)),
  "whose clone throws": withField("clone", { value: refuse }),
  "whose statusText throws": withField("statusText", { get: refuse }),
  "whose statusText is a number": withField("statusText", { value: 200 }),
  "whose body is a string": withField("body", { value: "rooms" }),
  "with a header that no Response may have": withField("headers", { value: new Map([[":status", "200"]]) }),
  "that is a plain object": ({ status }) => ({ status, ok: status < 300, json: async () => ({}) }),
};

/** The outcome of a call, whether it resolves or rejects. */
const ENDS = {
  send: (client, init) => client.send(url, init),
  fetch: (client, init) => client.fetch(url, init).then(outcomeOf, outcomeOf),
};

for (const [name, make] of Object.entries(AWKWARD)) {
  test(`a fallback ${name} leaves the job failed, with its cause`, async () => {
    const fetch = async () => new Response("", { status: 503 });
    const client = new ResilientFetch({
      fetch,
      fallback: () => make({ status: 200 }),
      maxAttempts: 1,
      deadlineMs: 500,
    });
    for (const end of Object.values(ENDS)) {
      assertHas(await settles(end(client), 3000), { state: "failed", httpStatus: 503 });
    }
  });

  test(`a mock response ${name} ends a write truthfully, and it is not sent again`, async () => {
    for (const end of Object.values(ENDS)) {
      let sends = 0;
      const fetch = async () => (sends++, make({ status: 201 }));
      const client = new ResilientFetch({ fetch, maxConcurrent: 1, deadlineMs: 500 });
      const init = { method: "POST", jobId: "a" };
      await settles(end(client, init), 3000);
      assertOneOf((await settles(client.send(url, init), 3000)).state, ["succeeded", "unknown"]);
      assertOneOf(client.job("a").getSnapshot().state, ["succeeded", "unknown"]);
      assertOneOf((await settles(client.send(url, { ...init, jobId: "b" }), 3000)).state, ["succeeded", "unknown"]);
      assert.equal(sends, 2);
    }
  });

  test(`a look-up's response ${name} ends a lost write truthfully`, async () => {
    const lookup = async () => ({ state: "applied", response: await make({ status: 200 }) });
    const client = new ResilientFetch({ fetch: refuse, lookup, deadlineMs: 500 });
    assertOneOf((await settles(client.send(url, { method: "POST" }), 3000)).state, ["succeeded", "unknown"]);
  });
}

for (const [fault, title] of Object.entries({
  getter: "a response's getter",
  timer: "setTimeout",
  import: "a wasm import",
})) {
  test(`a throw from ${title}, at any point of 3,000 calls, ends that call truthfully and touches no other`, async () => {
    const { calls, struck } = JSON.parse(await output(process.execPath, ["core/fixtures/faults.mjs", fault]));
    assert.equal(calls, 3000);
    assert.ok(struck >= 2000, `only ${struck} calls met the fault`);
  });
}

test("after a trap at any point of a write, a fresh instance serves new calls and repeats no earlier one", async () => {
  const { traps, restarts } = JSON.parse(await output(process.execPath, ["core/fixtures/traps.mjs"]));
  assert.ok(traps >= 100, `only ${traps} traps`);
  // Rust catches what some imports throw, and then nothing has trapped.
  assert.ok(restarts >= traps / 4, `only ${restarts} of ${traps} traps led to a fresh instance`);
});
