// With the real OpenTelemetry SDK, in Node, Chromium and workerd.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { context, propagation, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { CompositePropagator, W3CBaggagePropagator, W3CTraceContextPropagator } from "@opentelemetry/core";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { ResilientFetch } from "resilient-fetch";
import { tracing } from "resilient-fetch/otel";
import { importRecipe } from "../docs/blocks.mjs";
import { openPage } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { assertHas } from "../support/expect.mjs";
import { ok, quick, reply, reset, serve, withLookup } from "../support/server.mjs";
import { startWorker } from "../workers/harness.mjs";

const fromHeaders = { get: (headers, name) => headers[name], keys: Object.keys };
const idOf = (span) => span.spanContext().spanId;

function startSdk() {
  const exporter = new InMemorySpanExporter();
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  return { provider, tracer: provider.getTracer("test"), spans: () => exporter.getFinishedSpans() };
}

test("a page's job, its Worker's job and the origin's span form one trace", async (t) => {
  const sdk = startSdk();
  const answers = [reply(503), ok];
  const origin = await serve(t, (call, response) => {
    const parent = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, call.headers, fromHeaders);
    sdk.tracer.startSpan("origin", { kind: SpanKind.SERVER }, parent).end();
    answers.shift()(call, response);
  });
  const traced = `import { tracing } from "resilient-fetch/otel";
    import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
    const spans = [];
    const onEnd = (span) => spans.push({ name: span.name, ...span.spanContext(), parent: span.parentSpanContext?.spanId });
    const tracer = new BasicTracerProvider({ spanProcessors: [{ onStart() {}, onEnd }] }).getTracer("test");
    const client = new ResilientFetch({ backoff: { baseMs: 5 }, attemptHeaders: true, observers: [tracing({ tracer })] });`;
  const worker = await startWorker(
    t,
    `import { CORS_ALLOW_HEADERS } from "resilient-fetch/workers"; ${traced}
    export default { async fetch(request) {
      if (request.url.endsWith("/spans")) return Response.json(spans);
      const response = request.method === "OPTIONS" ? new Response() : await proxy(client, request, "${origin.url}");
      response.headers.set("access-control-allow-origin", "*");
      response.headers.set("access-control-allow-headers", CORS_ALLOW_HEADERS);
      return response;
    } };`,
  );
  const source = `import { ResilientFetch } from "resilient-fetch"; ${traced}
    window.run = async (url) => [(await client.send(url)).state, spans];`;
  const { page } = await openPage(t, await launchChromium(t), source);
  const [state, ofPage] = await page.evaluate((url) => window.run(url), worker.url);
  assert.equal(state, "succeeded");

  const at = (place) => (span) => ({ ...span, name: `${place} ${span.name}` });
  const all = [
    ...ofPage.map(at("page")),
    ...(await (await fetch(`${worker.url}/spans`)).json()).map(at("worker")),
    ...sdk.spans().map((span) => ({ name: span.name, ...span.spanContext(), parent: span.parentSpanContext.spanId })),
  ];
  assert.equal(new Set(all.map(({ traceId }) => traceId)).size, 1);
  const under = (id) => all.filter(({ parent }) => parent === id).map((it) => `${it.name}(${under(it.spanId)})`);
  const attempt = "page GET(worker job GET(worker GET(origin())))";
  assert.equal(`${under(undefined)}`, `page job GET(${attempt},${attempt})`);
});

test("each request has a client span, which its traceparent names", async (t) => {
  const { tracer, spans } = startSdk();
  const slow = reply(429, { error: { code: "slow" } }, { "x-request-id": "req-1" });
  const server = await serve(t, withLookup([slow, reset], [reply(404), ok]));
  const client = new ResilientFetch({
    ...quick,
    onAttempt: () => assert.fail("a bug"),
    observers: [tracing({ tracer })],
  });
  await client.send(`${server.url}/book?key=secret`, { method: "POST", jobId: "a", lookup: `${server.url}/{jobId}` });

  const [job, requests] = [spans().at(-1), spans().slice(0, -1)];
  const each = (name) => requests.map(({ attributes }) => attributes[name]);
  assert.deepEqual(each("resilient_fetch.kind"), ["attempt", "attempt", "lookup", "lookup"]);
  assert.deepEqual(each("http.request.resend_count"), [undefined, 1, undefined, undefined]);
  assert.deepEqual(each("http.response.status_code"), [429, undefined, 404, 200]);
  assert.deepEqual(each("error.type"), ["rate_limited", "network", undefined, undefined]);
  assertHas(requests[0].attributes, { "url.full": `${server.url}/book`, "resilient_fetch.request_id": "req-1" });
  for (const [index, span] of requests.entries()) {
    assert.equal(server.calls[index].headers.traceparent, `00-${job.spanContext().traceId}-${idOf(span)}-01`);
    assert.deepEqual([span.kind, span.parentSpanContext.spanId], [SpanKind.CLIENT, idOf(job)]);
  }
  assertHas(job.attributes, { "resilient_fetch.job_id": "a", "resilient_fetch.state": "succeeded" });
  assert.equal(job.status.code, SpanStatusCode.UNSET);
  assert.deepEqual(
    job.events.map(({ attributes }) => attributes.why ?? attributes.callback),
    ["onAttempt", "backoff", "onAttempt", "lookup"],
  );
});

test("two calls with one id have a span each, and a malformed traceparent starts a new trace", async (t) => {
  const { tracer, spans } = startSdk();
  const [server, client] = [await serve(t, reset), new ResilientFetch({ observers: [tracing({ tracer })] })];
  const malformed = ["00-abc-def-01", `00-${"0".repeat(32)}-${"1".repeat(16)}-01`];
  await Promise.all(
    malformed.map((traceparent) => client.send(server.url, { method: "POST", jobId: "a", headers: { traceparent } })),
  );
  const jobs = spans().filter(({ name }) => name === "job POST");
  assert.deepEqual(
    jobs.map(({ status, parentSpanContext }) => [status.code, parentSpanContext]),
    malformed.map(() => [SpanStatusCode.ERROR, undefined]),
  );
});

test("with no SDK, nothing is added to a request", async (t) => {
  const server = await serve(t, ok);
  await new ResilientFetch({ observers: [tracing()] }).send(server.url);
  assert.equal(server.calls[0].headers.traceparent, undefined);
});

test("the docs' recipe: a job is under the active span, and a registered propagator adds its headers", async (t) => {
  const { provider, tracer, spans } = startSdk();
  const { client } = await importRecipe("docs/operating.md", "Traces");
  const storage = new AsyncLocalStorage();
  trace.setGlobalTracerProvider(provider);
  context.setGlobalContextManager({
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (active, work) => storage.run(active, work),
  });
  const propagators = [new W3CTraceContextPropagator(), new W3CBaggagePropagator()];
  propagation.setGlobalPropagator(new CompositePropagator({ propagators }));

  const [server, parent] = [await serve(t, ok), tracer.startSpan("route")];
  const baggage = propagation.createBaggage({ plan: { value: "gold" } });
  await storage.run(propagation.setBaggage(trace.setSpan(ROOT_CONTEXT, parent), baggage), () =>
    client.send(server.url),
  );
  assert.equal(spans().at(-1).parentSpanContext.spanId, idOf(parent));
  assert.equal(server.calls[0].headers.baggage, "plan=gold");
});
