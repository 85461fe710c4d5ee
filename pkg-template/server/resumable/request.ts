// `resumable` for a `Request` and a `Response`.

import { callerMistake } from "../../core/mistake.js";
import { answeringRefusals } from "../refusal.js";
import type { AnyLedger } from "../run.js";
import { replyOf, responseFor, type ResponseReply, WebRequest } from "../web.js";
import type { StreamRuling } from "./exchange.js";
import { type ResumableOptions, serveStream } from "./serve.js";

/**
 * One route for a stream that outlives its connection. For each scope and `Idempotency-Key`, POST runs `handler` once,
 * GET gives the events after `Last-Event-ID`, and DELETE aborts the handler's `signal`.
 */
export async function resumable(
  ledger: AnyLedger,
  request: Request,
  handler: (request: Request, context: { signal: AbortSignal }) => Response | Promise<Response>,
  options: ResumableOptions,
): Promise<Response> {
  if (typeof request?.headers?.get !== "function") throw callerMistake("resumable's second argument must be a Request");
  if (typeof handler !== "function") throw callerMistake("the handler must be a function");
  const incoming = new WebRequest(request);
  const run = async (signal: AbortSignal): Promise<ResponseReply> =>
    replyOf(await answeringRefusals(() => handler(incoming.copy(signal), { signal }), options));
  return streamResponseFor(
    await serveStream(ledger, Object.assign(incoming, { caller: request.signal, run }), options),
  );
}

export function streamResponseFor(ruling: StreamRuling<ResponseReply>): Response {
  if (ruling.kind !== "stream") return responseFor(ruling);
  const headers = new Headers(ruling.answer.headers);
  for (const cookie of ruling.cookies) headers.append("set-cookie", cookie);
  return new Response(ruling.body, { status: ruling.answer.status, headers });
}
