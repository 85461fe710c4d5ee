import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { events, ok, quick, reply, reset, serve } from "../support/server.mjs";

// What the server does after it has refused a job once, the call's options, and how it ends.
const KINDS = {
  retried: [ok, {}, "succeeded"],
  refused: [reply(400), {}, "failed"],
  asked: [reset, {}, "succeeded"],
  fetched: [reset, { lookup: "/status/{jobId}" }, "succeeded"],
  streamed: [events("data: one\n\ndata: last\n\n"), { effect: "generate" }, "succeeded"],
};

test("every callback of 600 calls that retry and wait for slots runs in its own call's async context", async (t) => {
  const refused = new Set();
  const server = await serve(t, (call, response) => {
    const isFirst = call.method === "POST" && !refused.has(call.url);
    refused.add(call.url);
    (isFirst ? reply(429) : (KINDS[call.url.split("/")[1]]?.[0] ?? ok))(call, response);
  });
  const [storage, ran, wrong] = [new AsyncLocalStorage(), new Set(), {}];
  function note(callback, jobId) {
    ran.add(callback);
    if (storage.getStore() !== jobId) wrong[callback] = (wrong[callback] ?? 0) + 1;
  }
  const client = new ResilientFetch({
    ...quick,
    maxConcurrent: 20,
    retryBudget: false,
    fetch: (input, init) => (note("fetch", `${input.url ?? input}`.split("/").at(-1)), fetch(input, init)),
    lookup: ({ jobId }) => (note("lookup", jobId), { state: "applied" }),
    fallback: ({ jobId }) => (note("fallback", jobId), new Response("")),
    onStatus: ({ jobId }) => note("onStatus", jobId),
    onAttempt: ({ jobId }) => note("onAttempt", jobId),
    onGiveUp: ({ jobId }) => note("onGiveUp", jobId),
  });

  async function runJob(kind, jobId, number) {
    const request = [
      `${server.url}/${kind}/${jobId}`,
      {
        method: "POST",
        // A Blob is read before the first attempt, and a string is not.
        body: number % 2 ? jobId : new Blob([jobId]),
        jobId,
        classify: () => note("classify", jobId),
        isLastEvent: ({ data }) => (note("isLastEvent", jobId), data === "last"),
        ...KINDS[kind][1],
      },
    ];
    const stream = kind === "streamed" && client.stream(...request);
    if (stream) await Array.fromAsync(stream);
    assert.equal((await (stream ? stream.outcome : client.send(...request))).state, KINDS[kind][2], jobId);
  }
  const kinds = Object.keys(KINDS);
  await Promise.all(
    Array.from({ length: 600 }, (_, number) =>
      storage.run(`job-${number}`, runJob, kinds[number % kinds.length], `job-${number}`, number),
    ),
  );
  assert.deepEqual(wrong, {});
  const all = ["classify", "fallback", "fetch", "isLastEvent", "lookup", "onAttempt", "onGiveUp", "onStatus"];
  assert.deepEqual([...ran].toSorted(), all);
});
