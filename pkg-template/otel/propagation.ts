// The API propagates nothing until an app registers a propagator, which pages and Workers seldom do. So W3C's
// `traceparent` is always read and written, and a registered propagator adds to that.

import { type Context, context, isSpanContextValid, propagation, trace } from "@opentelemetry/api";
import type { ObservedCall } from "../types/events.js";

const TRACEPARENT = /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** The active span's, or else that of the request which the call serves. */
export function contextFor(call: ObservedCall): Context {
  const active = context.active();
  if (trace.getSpan(active)) return active;
  const [, traceId = "", spanId = "", flags = ""] = TRACEPARENT.exec(call.header("traceparent") ?? "") ?? [];
  const remote = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  const base = isSpanContextValid(remote) ? trace.setSpanContext(active, remote) : active;
  return propagation.extract(base, call, { get: (carrier, name) => carrier.header(name), keys: () => [] });
}

export function headersFor(request: Context): Record<string, string> {
  const headers: Record<string, string> = {};
  const span = trace.getSpanContext(request);
  if (span && isSpanContextValid(span)) {
    headers["traceparent"] = `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
  }
  propagation.inject(request, headers);
  return headers;
}
