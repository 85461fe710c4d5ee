// `idempotent` for a `Request` and a `Response`.

import { callerMistake } from "../core/mistake.js";
import { type HeaderMap, headerMap } from "../driver/headers.js";
import { decoder } from "../driver/host.js";
import type { HandlerResponse } from "../generated/edge.js";
import { responseOf } from "./answer.js";
import { type Bytes, readUpTo } from "./bytes.js";
import { decide } from "./core.js";
import { guard, type IdempotentOptions, linkTo, type Payload, type Reply, withoutContext } from "./guard.js";
import { type AnyLedger, ledgerOf } from "./run.js";
import type { Entry, Ledger } from "./store.js";

type Handler<Tx> = (request: Request, context: { tx: Tx }) => Response | Promise<Response>;

/**
 * Runs `handler` once for each scope and `Idempotency-Key`, and gives its answer to every repeat. A refusal releases
 * the key. A handler that throws or is cut off is not run again, unless it was in a `transaction`.
 */
export function idempotent<Tx>(
  ledger: Ledger<Tx>,
  request: Request,
  handler: Handler<Tx>,
  options: IdempotentOptions & { transaction: true },
): Promise<Response>;
export function idempotent<Tx = never>(
  ledger: AnyLedger<Tx>,
  request: Request,
  handler: Handler<Tx | undefined>,
  options: IdempotentOptions,
): Promise<Response>;
export async function idempotent<Tx>(
  ledger: AnyLedger<Tx>,
  request: Request,
  handler: Handler<Tx | undefined>,
  options: IdempotentOptions,
): Promise<Response> {
  if (typeof request?.headers?.get !== "function")
    throw callerMistake("idempotent's second argument must be a Request");
  if (typeof handler !== "function") throw callerMistake("the handler must be a function");
  let payload: Payload | undefined;
  const exchange = {
    ...headOf(request),
    readBody: async (maxBytes: number) => (payload = await payloadOf(request, maxBytes)),
    async run(tx: Tx | undefined) {
      // A handler that is meant to outlive its caller must not be aborted by it.
      const copy = withBody(request, payload!.body, options.ctx ? null : request.signal);
      return replyOf(await handler(copy, { tx }));
    },
  };
  const ruling = await guard(ledger, exchange, options);
  if (ruling.kind === "pass") return handler(request, { tx: undefined });
  return ruling.kind === "answer" ? responseOf(ruling.answer, ruling.stored) : ruling.reply.with(ruling.addedHeaders);
}

/** What a `lookup` template expects: 200 with the stored answer, 202 while running, 404, or 502 for a doubtful key. */
idempotent.status = async (ledger: AnyLedger, jobId: string, options: IdempotentOptions): Promise<Response> => {
  const store = ledgerOf(ledger);
  if (typeof jobId !== "string") throw callerMistake("the job id must be a string");
  const settings = withoutContext(options);
  const { patience } = decide((policy) => policy.handlerTerms(settings));
  const key = decide((policy) => policy.lookupKey(jobId));
  const entry: Entry<HandlerResponse> =
    key === undefined
      ? { finding: "absent" }
      : await linkTo(store, settings, key, { patience }).ask({ command: "read" });
  const answer = decide((policy) => policy.answerLookup(entry, entry.content));
  return responseOf(answer, entry.body);
};

export function headOf(request: Request): { method: string; headers: HeaderMap; url: URL } {
  return { method: request.method, headers: headerMap(request.headers), url: new URL(request.url) };
}

export async function payloadOf(request: Request, maxBytes: number): Promise<Payload | undefined> {
  if (request.bodyUsed) throw callerMistake("the Request's body has already been read");
  const body = await readUpTo(request.body, maxBytes);
  return body && { contentType: request.headers.get("content-type") ?? "", body };
}

/** A copy of a request whose body has been read. It is made by parts, since Node's adapters only imitate a `Request`. */
export function withBody(request: Request, body: Bytes, signal: AbortSignal | null): Request {
  const { url, method, headers, redirect, cf } = request as Request & { cf?: unknown };
  return new Request(url, { method, headers, redirect, cf, body: request.body && body, signal } as RequestInit);
}

export interface ResponseReply extends Reply {
  with(addedHeaders: HeaderMap): Response;
}

export function replyOf(given: Response): ResponseReply {
  if (typeof given?.clone !== "function") throw callerMistake("the handler must return a Response");
  // A copy's headers can be changed, as for CORS.
  const response = new Response(given.body, given);
  return {
    status: response.status,
    headers: headerMap(response.headers),
    cookies: response.headers.getSetCookie(),
    stream: () => response.body ?? new Blob().stream(),
    fetchedBy: given.url ? decoder() : undefined,
    read: async (maxBytes) => readUpTo(response.clone().body, maxBytes),
    with(addedHeaders) {
      for (const [name, value] of Object.entries(addedHeaders)) response.headers.set(name, value);
      return response;
    },
  };
}
