// Runs the recipes as the docs print them. Those that need a page are in ../frontend.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { effectScope, nextTick, ref, watch } from "vue";
import { ok, quick, reply, reset, serve } from "../support/server.mjs";
import { importRecipe } from "./blocks.mjs";

test("testing: the first script ends unknown", async (t) => {
  const log = t.mock.method(console, "log", () => {});
  await importRecipe("docs/testing.md", "Test your app");
  assert.deepEqual(log.mock.calls[0].arguments, ["unknown", 2]);
});

test("alerts: each unknown, one for a spent quota, and none for bad input", async (t) => {
  const { alertTo } = await importRecipe("docs/operating.md", "Alerts");
  const pager = await serve(t, ok);
  const spent = reply(429, { error: { code: "insufficient_quota" } });
  const api = await serve(t, reply(400), spent, spent, reset, reset);
  const [alert, sent] = [alertTo(pager.url), []];
  const client = new ResilientFetch({ onGiveUp: (outcome) => sent.push(alert(outcome)) });
  for (const jobId of "abcde") {
    await client.send(api.url, { method: "POST", jobId });
    await Promise.all(sent);
  }
  assert.deepEqual(
    pager.calls.map(({ body }) => JSON.parse(body)).map(({ jobId, state, reason }) => `${jobId} ${state} ${reason}`),
    ["b failed quota_exhausted", "d unknown network", "e unknown network"],
  );
});

test("Vue: the ref follows the job and its id, until its scope ends", async (t) => {
  const { useJobStatus } = await importRecipe("docs/forms.md", "Vue");
  const [server, client] = [await serve(t, reply(429), ok), new ResilientFetch(quick)];
  const [scope, id, seen] = [effectScope(), ref("a"), []];
  const status = scope.run(() => useJobStatus(client, id));
  watch(status, (now) => seen.push(now?.phase ?? now?.state), { flush: "sync" });
  await client.send(server.url, { jobId: "a" });
  id.value = "b";
  await nextTick();
  scope.stop();
  await client.send(server.url, { jobId: "b" });
  assert.deepEqual(seen, ["sending", "backoff", "sending", "succeeded", undefined]);
});

test("Svelte: the store follows the job, and catches up with what it missed", async (t) => {
  const { jobStatus } = await importRecipe("docs/forms.md", "Svelte");
  const [server, client, seen] = [await serve(t, reply(429), ok), new ResilientFetch(quick), []];
  const [watched, missed] = [jobStatus(client, "a"), jobStatus(client, "a")];
  const note = (now) => seen.push(now?.phase ?? now?.state);
  t.after(watched.subscribe(note));
  await client.send(server.url, { jobId: "a" });
  missed.subscribe(note)();
  assert.deepEqual(seen, [undefined, "sending", "backoff", "sending", "succeeded", "succeeded"]);
});
