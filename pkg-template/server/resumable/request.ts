// `resumable` for a `Request` and a `Response`.

import { callerMistake } from "../../core/mistake.js";
import { responseOf } from "../answer.js";
import type { Payload } from "../guard.js";
import { headOf, payloadOf, replyOf, type ResponseReply, withBody } from "../idempotent.js";
import type { AnyLedger } from "../run.js";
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
  let payload: Payload | undefined;
  const exchange = {
    ...headOf(request),
    caller: request.signal,
    readBody: async (maxBytes: number) => (payload = await payloadOf(request, maxBytes)),
    run: async (signal: AbortSignal) => replyOf(await handler(withBody(request, payload!.body, signal), { signal })),
  };
  return responseFor(await serveStream(ledger, exchange, options));
}

export function responseFor(ruling: StreamRuling<ResponseReply>): Response {
  if (ruling.kind === "reply") return ruling.reply.with(ruling.addedHeaders);
  if (ruling.kind === "answer") return responseOf(ruling.answer, ruling.stored);
  const headers = new Headers(ruling.answer.headers);
  for (const cookie of ruling.cookies) headers.append("set-cookie", cookie);
  return new Response(ruling.body, { status: ruling.answer.status, headers });
}
