import { callerMistake } from "./core/bridge.js";
import { clientCore } from "./core/client-core.js";
import { hasBody } from "./driver/exchange.js";
import { headerMap } from "./driver/headers.js";
import type { Outcome, Status } from "./types/status.js";

type Reply = [status: number, forwards: boolean, droppedHeaders: string[], headers: [string, string][]];

/** The answer for the layer above: the upstream's own where that tells the truth, with the job's state in headers. */
export function toResponse(outcome: Status & Partial<Omit<Outcome, keyof Status>>): Response {
  if (typeof outcome?.state !== "string") throw callerMistake("toResponse takes an Outcome");
  const upstream = outcome.response?.bodyUsed ? undefined : outcome.response;
  const given = [{ ...outcome, history: undefined }, upstream && headerMap(upstream.headers)];
  const [status, forwards, dropped, added] = clientCore().call<Reply>(
    "reply_for",
    given,
    upstream?.status ?? 0,
    Date.now(),
  );
  const headers = new Headers(
    forwards ? upstream!.headers : status === 204 ? {} : { "content-type": "application/json" },
  );
  for (const name of forwards ? dropped : []) headers.delete(name);
  for (const [name, value] of added) headers.set(name, value);
  if (forwards) return new Response(hasBody(upstream!) ? upstream!.body : null, { status, headers });
  // In the shape that the AI SDKs show as an error.
  const { state, reason, message, providerCode, httpStatus, jobId } = outcome;
  const error = { message, type: reason, code: providerCode };
  const body = JSON.stringify({ state, jobId, httpStatus, ...(state !== "pending" && { error }) });
  return new Response(status === 204 ? null : body, { status, headers });
}
