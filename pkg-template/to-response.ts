import instantiate from "#wasm/reply";
import { callerMistake, connect, type Core } from "./core/bridge.js";
import { hasBody } from "./driver/exchange.js";
import { headerMap } from "./driver/headers.js";
import { describeAsJson } from "./outcome.js";
import type { Outcome, Status } from "./types/status.js";

type Reply = [status: number, forwards: boolean, droppedHeaders: string[], headers: [string, string][]];

let core: Core | undefined;

/** The answer for the layer above: the upstream's own where that tells the truth, with the job's state in headers. */
export function toResponse(outcome: Status & Partial<Omit<Outcome, keyof Status>>): Response {
  if (typeof outcome?.state !== "string") throw callerMistake("toResponse takes an Outcome");
  const upstream = outcome.response?.bodyUsed ? undefined : outcome.response;
  const given = [{ ...outcome, history: undefined }, upstream && headerMap(upstream.headers)];
  const [status, forwards, dropped, added] = (core ??= connect(instantiate)).call<Reply>(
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
  return new Response(status === 204 ? null : describeAsJson(outcome), { status, headers });
}
