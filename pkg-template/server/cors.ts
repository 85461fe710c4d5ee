/** For `Access-Control-Allow-Headers`: what a client sends with `attemptHeaders`, `resumable` or `tracing`. Add your own, such as `content-type`. */
export const CORS_ALLOW_HEADERS: string =
  "idempotency-key, x-job-id, x-attempt, x-max-attempts, x-deadline-ms, last-event-id, traceparent, tracestate, baggage";

/** For `Access-Control-Expose-Headers`: what a client reads from `toResponse`, `proxy` and `idempotent`. */
export const CORS_EXPOSE_HEADERS: string =
  "x-job-state, x-job-reason, x-job-attempts, x-job-provider-code, x-job-possibly-billed, x-job-fallback, " +
  "x-job-effect, x-job-fingerprint, x-job-commit, x-job-fence, x-job-ledger, x-job-run, " +
  "x-request-id, x-should-retry, retry-after, retry-after-ms, date, idempotent-replayed";

/** A page that cannot see one of these may reach a false verdict, so they do not wait for the app to expose them. */
const ALWAYS_EXPOSED = ["x-job-commit", "x-job-ledger"];

export function exposeMarks(headers: Pick<Headers, "has" | "append">): void {
  for (const name of ALWAYS_EXPOSED) if (headers.has(name)) headers.append("access-control-expose-headers", name);
}
