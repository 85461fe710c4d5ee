import { type Context, type Span, SpanKind, SpanStatusCode, trace, type Tracer } from "@opentelemetry/api";
import { describeError } from "../log-to.js";
import type { JobEvent, ObservedCall, Observer } from "../types/events.js";
import { errorTypeOf, type EventOf, ofAnswer, ofOutcome, ofRequest } from "./attributes.js";
import { contextFor, headersFor } from "./propagation.js";

export interface TracingOptions {
  /** Default: the global provider's. */
  tracer?: Tracer | undefined;
}

/** An observer that makes a span for each job, and in it a client span for each request, which its `traceparent` names. */
export function tracing({ tracer = trace.getTracer("resilient-fetch") }: TracingOptions = {}): Observer {
  // Weak, since on Workers a call can vanish without an end.
  const jobs = new WeakMap<ObservedCall, JobSpans>();
  return (event, call) => {
    if (event.type === "start") jobs.set(call, new JobSpans(tracer, event, contextFor(call)));
    const headers = jobs.get(call)?.add(event);
    if (event.type === "end") jobs.delete(call);
    return headers;
  };
}

class JobSpans {
  readonly #tracer: Tracer;
  readonly #job: Span;
  readonly #context: Context;
  readonly #requests = new Map<number, Span>();

  constructor(tracer: Tracer, { jobId, method, url, effect }: EventOf<"start">, parent: Context) {
    const attributes = { "resilient_fetch.job_id": jobId, "resilient_fetch.effect": effect, "url.full": url };
    this.#tracer = tracer;
    this.#job = tracer.startSpan(`job ${method}`, { attributes }, parent);
    this.#context = trace.setSpan(parent, this.#job);
  }

  /** Gives a request's headers. */
  add(event: JobEvent): Record<string, string> | undefined {
    switch (event.type) {
      case "request":
        return this.#open(event);
      case "answer":
        end(this.#requests.get(event.id)?.setAttributes(ofAnswer(event)), errorTypeOf(event));
        this.#requests.delete(event.id);
        break;
      case "wait":
        this.#job.addEvent("wait", { why: event.why, ...(event.ms !== undefined && { ms: event.ms }) });
        break;
      case "callback_error":
        this.#job.addEvent(event.type, { callback: event.callback, error: describeError(event.callback, event.error) });
        break;
      case "client_error":
        this.#job.addEvent(event.type, { error: describeError(undefined, event.error) });
        break;
      case "end": {
        const { state, reason } = event.outcome;
        const hasFailed = state === "failed" || state === "unknown";
        for (const unanswered of this.#requests.values()) unanswered.end();
        end(this.#job.setAttributes(ofOutcome(event.outcome)), hasFailed ? (reason ?? state) : undefined);
      }
    }
    return undefined;
  }

  #open(request: EventOf<"request">): Record<string, string> {
    const options = { kind: request.url ? SpanKind.CLIENT : SpanKind.INTERNAL, attributes: ofRequest(request) };
    const span = this.#tracer.startSpan(request.url ? request.method : request.kind, options, this.#context);
    this.#requests.set(request.id, span);
    return headersFor(trace.setSpan(this.#context, span));
  }
}

function end(span: Span | undefined, errorType: string | undefined): void {
  if (errorType) span?.setAttribute("error.type", errorType).setStatus({ code: SpanStatusCode.ERROR });
  span?.end();
}
