// `idempotent` for a `Request` and a `Response`.

import { callerMistake } from "../core/mistake.js";
import { exposeMarks } from "./cors.js";
import { guard } from "./guard.js";
import { status } from "./lookup.js";
import type { IdempotentOptions } from "./options.js";
import { answeringRefusals } from "./refusal.js";
import type { AnyLedger } from "./run.js";
import type { Ledger } from "./store.js";
import { replyOf, responseFor, type ResponseReply, WebRequest } from "./web.js";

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
  const incoming = new WebRequest(request);
  async function run(tx: Tx | undefined): Promise<ResponseReply> {
    // A handler that is meant to outlive its caller must not be aborted by it.
    const copy = incoming.copy(options.ctx ? null : request.signal);
    return replyOf(await answeringRefusals(() => handler(copy, { tx }), options));
  }
  const ruling = await guard(ledger, Object.assign(incoming, { run }), options);
  if (ruling.kind === "pass") return handler(request, { tx: undefined });
  const response = responseFor(ruling);
  exposeMarks(response.headers);
  return response;
}

/** What a `lookup` template expects: 200 with the stored answer, 202 while running, 404, or 502 for a doubtful key. */
idempotent.status = status;
