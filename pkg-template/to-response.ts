import { withCore } from "#wasm/reply";
import { callerMistake } from "./core/mistake.js";
import { linesOf } from "./driver/headers.js";
import { decoder } from "./driver/host.js";
import { hasBody } from "./driver/response.js";
import { describeAsJson } from "./outcome.js";
import type { Outcome, Status } from "./types/status.js";

/** The answer for the layer above: the upstream's own where that tells the truth, with the job's state in headers. */
export function toResponse(outcome: Status & Partial<Omit<Outcome, keyof Status>>): Response {
  if (typeof outcome?.state !== "string") throw callerMistake("toResponse takes an Outcome");
  const upstream = outcome.response?.bodyUsed ? undefined : outcome.response;
  const { status, forwards, headers } = withCore(({ reply }) =>
    reply({ ...outcome, history: undefined }, upstream?.status, upstream ? linesOf(upstream.headers) : "", decoder()),
  );
  if (forwards) return new Response(hasBody(upstream!) ? upstream!.body : null, { status, headers });
  return new Response(status === 204 ? null : describeAsJson(outcome), { status, headers });
}
