// Runs the recipes as the docs print them. Those that need a page are in ../frontend.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { context, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { ResilientFetch } from "resilient-fetch";
import { effectScope, nextTick, ref, watch } from "vue";
import { assertHas } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve } from "../support/server.mjs";
import { importRecipe } from "./blocks.mjs";

test("OpenTelemetry: a span for each attempt, under the caller's span", async (t) => {
  const exporter = new InMemorySpanExporter();
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const storage = new AsyncLocalStorage();
  trace.setGlobalTracerProvider(provider);
  context.setGlobalContextManager({
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (active, work) => storage.run(active, work),
  });
  const { client } = await importRecipe("docs/observability.md", "OpenTelemetry spans");
  const server = await serve(t, reply(429, { error: { code: "slow_down" } }, { "x-request-id": "req-1" }), reset, ok);

  const parent = trace.getTracer("test").startSpan("page");
  const { history } = await context.with(trace.setSpan(ROOT_CONTEXT, parent), () =>
    client.send(`${server.url}/rooms?key=secret`, quick),
  );
  await provider.forceFlush();
  const spans = exporter.getFinishedSpans();
  const each = (name) => spans.map(({ attributes }) => attributes[name]);
  assert.deepEqual(each("http.request.resend_count"), [undefined, 1, 2]);
  assert.deepEqual(each("http.response.status_code"), [429, undefined, 200]);
  assert.deepEqual(each("error.type"), ["rate_limited", "network", undefined]);
  assertHas(spans[0].attributes, { "url.full": `${server.url}/rooms`, "resilient_fetch.request_id": "req-1" });
  for (const [index, span] of spans.entries()) {
    assertHas(span, { name: "GET", kind: SpanKind.CLIENT });
    assert.equal(span.status.code, index < 2 ? SpanStatusCode.ERROR : SpanStatusCode.UNSET);
    assert.equal(span.parentSpanContext.spanId, parent.spanContext().spanId);
    assert.ok(Math.abs(span.startTime[0] * 1e3 + span.startTime[1] / 1e6 - history[index].startedAt) <= 1);
  }
});

test("alerts: each unknown, one for a spent quota, and none for bad input", async (t) => {
  const { alertTo } = await importRecipe("docs/observability.md", "Alerts");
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
  const { useJobStatus } = await importRecipe("docs/frontend.md", "Vue");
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
  const { jobStatus } = await importRecipe("docs/frontend.md", "Svelte");
  const [server, client, seen] = [await serve(t, reply(429), ok), new ResilientFetch(quick), []];
  const [watched, missed] = [jobStatus(client, "a"), jobStatus(client, "a")];
  const note = (now) => seen.push(now?.phase ?? now?.state);
  t.after(watched.subscribe(note));
  await client.send(server.url, { jobId: "a" });
  missed.subscribe(note)();
  assert.deepEqual(seen, [undefined, "sending", "backoff", "sending", "succeeded", "succeeded"]);
});
