// A retry from a newer version must carry the same key to the same server.

import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertPinned, fakeFetch } from "./pinned.mjs";

const url = "https://api.test/book";

test("scoped keys", async () => {
  const parent = (headers) => new Request("https://edge.test/", { headers });
  const calls = {
    plain: [url, { scope: "ann", jobId: "a" }],
    put: [url, { scope: "ann", jobId: "a", method: "PUT" }],
    "non-ASCII scope": [url, { scope: 'Hà "🛏"\n', jobId: "a" }],
    "non-ASCII URL": ["https://bücher.test/phòng?tên=Hà#đầu", { scope: "ann", jobId: "a" }],
    relative: ["/phòng?tên=Hà", { scope: "ann", jobId: "a" }],
    "own key": [url, { scope: "ann", headers: { "idempotency-key": "own" } }],
    parent: [url, { scope: "ann", parent: parent({ "x-job-id": "id", "idempotency-key": "key" }) }],
    "parent with no scope": [url, { parent: parent({ "x-job-id": "id", "idempotency-key": "key" }) }],
  };
  const keys = {};
  for (const [name, [to, init]] of Object.entries(calls)) {
    const fetch = fakeFetch();
    const options = to.startsWith("/") && { endpoints: [{ baseUrl: "https://api.test/v1" }] };
    await new ResilientFetch({ fetch, ...options }).send(to, { method: "POST", body: "room 1", ...init });
    keys[name] = fetch.calls[0].headers.get("idempotency-key");
  }
  assertPinned("scoped-keys", keys);
});

test("the endpoint chosen for an id", async () => {
  const ids = [...Array.from({ length: 96 }, (_, index) => `job-${index}`), "a", "~ !", "x".repeat(255)];
  const choices = {};
  for (const weights of [
    [1, 1],
    [95, 5],
    [0.2, 0, 0.5, 0.3],
    [1, 1, 1, 1, 1, 1, 1, 1, 1, 1],
  ]) {
    const endpoints = weights.map((weight, index) => ({ baseUrl: `https://${index}.api.test`, weight }));
    const client = new ResilientFetch({ fetch: fakeFetch(), endpoints });
    const outcomes = await Promise.all(ids.map((jobId) => client.send("/rooms", { jobId })));
    choices[weights.join(":")] = outcomes.map(({ history }) => history[0].endpoint).join("");
  }
  assertPinned("endpoint-choices", choices);
});
