import { SECRETIVE } from "./driver/callbacks.js";
import type { CallbackName, JobEvent, Observer } from "./types/events.js";

/** What may be logged of an error that the client or one of the app's functions threw. */
export function describeError(callback: CallbackName | undefined, error: unknown): string {
  const { name = typeof error, message = error } = Object(error) as Partial<Error>;
  return (callback && SECRETIVE.includes(callback)) || typeof message !== "string" ? `${name}` : `${name}: ${message}`;
}

const joined = (...parts: unknown[]): string => parts.filter(Boolean).join(" ");

function describe(event: JobEvent): string {
  switch (event.type) {
    case "start":
      return `start ${event.method} ${event.url} (${event.effect})`;
    case "request": {
      const number = (event.kind === "attempt" || event.kind === "hedge") && event.attempt;
      return joined(event.kind, number, event.url && `${event.method} ${event.url}`);
    }
    case "answer": {
      const { httpStatus, errorCode, finding, result, reason, providerCode, requestId, durationMs } = event;
      const verdict = joined(httpStatus ?? errorCode, finding ?? result, reason, providerCode);
      return joined("answer", verdict, `in ${Math.round(durationMs)} ms`, requestId && `(request id ${requestId})`);
    }
    case "wait":
      return joined("wait", event.ms !== undefined && `${Math.round(event.ms)} ms`, `(${event.why})`);
    case "callback_error":
      return `${event.callback} threw ${describeError(event.callback, event.error)}`;
    case "client_error":
      return `the client threw ${describeError(undefined, event.error)}`;
    case "end": {
      const { state, reason, stoppedBy, next } = event.outcome;
      return joined("end", state, reason, stoppedBy && `(stopped by ${stoppedBy})`, next !== "none" && `next: ${next}`);
    }
  }
}

/** An observer that prints a line for each event. An error goes to `error`, and the rest to `log`. */
export function logTo(logger: { log(line: string): unknown; error?(line: string): unknown }): Observer {
  return (event) => {
    const line = `[${event.jobId}] ${describe(event)}`.replace(/[\r\n]+/g, " ");
    if ("error" in event && logger.error) logger.error(line);
    else logger.log(line);
  };
}
