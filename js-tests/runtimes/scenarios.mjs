// The scenarios that every runtime runs. `base` is the fault server of check.mjs, which holds the expectations.

import { outcomeOf, ResilientFetch, ResilientFetchError, toResponse } from "resilient-fetch";

// At module scope, where Workers allow no timer or randomness.
const client = new ResilientFetch({ backoff: { baseMs: 5 } });
const post = { method: "POST", body: "room=12" };
const brief = ({ state, reason, attempts }) => [state, reason ?? null, attempts];

const scenarios = {
  reset: async (url) => brief(await client.send(url, post)),
  stillRunning: async (url) => brief(await client.send(url, { ...post, effect: "idempotent", attemptTimeoutMs: 1000 })),
  lookedUp: async (url) => brief(await client.send(url, { ...post, lookup: `${url}?ref={jobId}` })),
  async quota(url) {
    const response = await client.fetch(url);
    return [...brief(outcomeOf(response)), (await response.json()).error.code, response.url === url];
  },
  waits: async (url) => brief(await client.send(url)),
  longWait: async (url) => (await client.send(url)).retryAt > Date.now() + 2e9,
  stalledBody: async (url) =>
    (await client.fetch(url, { deadlineMs: 1500 })).text().catch((error) => error instanceof ResilientFetchError),
  async abortInWait(url) {
    const controller = new AbortController();
    const onStatus = ({ phase }) => phase === "backoff" && controller.abort("enough");
    return client
      .fetch(url, { signal: controller.signal, onStatus })
      .catch((reason) => reason === controller.signal.reason);
  },
  request: async (url) => (await client.fetch(new Request(url, post))).text(),
  async form(url) {
    const body = new FormData();
    body.set("room", "12");
    return (await (await client.fetch(url, { method: "POST", body, jobId: "form" })).formData()).get("room");
  },
  async bodies(url) {
    const passedOn = toResponse(await client.send(url));
    if (!(passedOn instanceof Response)) return "toResponse gave another class";
    const responses = [(await client.send(url)).response, await client.fetch(url), passedOn];
    return Promise.all(responses.map((response) => response.json()));
  },
  badHeader: (url) => client.send(url, { headers: { a: "b\nc" } }).catch((error) => error.name),
  async detached(url) {
    const { fetch: detached } = client;
    return (await detached(url, { fetch })).status;
  },
  async stream(url) {
    const [stream, seen] = [client.stream(url, { ...post, effect: "generate" }), []];
    try {
      for await (const event of stream) seen.push(event.type);
    } catch (error) {
      seen.push(error.name);
    }
    return [...brief(await stream.outcome), ...seen];
  },
};

export async function runScenarios(base, closedUrl) {
  const results = { unreachable: brief(await client.send(closedUrl)) };
  for (const [name, scenario] of Object.entries(scenarios)) {
    results[name] = await scenario(`${base}/${name}`).catch((error) => `threw ${error}`);
  }
  return results;
}
