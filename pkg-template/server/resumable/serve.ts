// `resumable`, apart from how a framework shows a request and takes a response.

import { ignore } from "../../driver/callbacks.js";
import { ledgerFingerprint } from "../../driver/digest.js";
import { decide } from "../core.js";
import { type IdempotentOptions, type Reply, withoutContext } from "../guard.js";
import { type AnyLedger, ledgerOf } from "../run.js";
import { bodyFrom } from "./body.js";
import type { StreamExchange, StreamRuling } from "./exchange.js";
import { StreamLink } from "./link.js";
import { Production } from "./production.js";
import { Visit } from "./visit.js";

export interface ResumableOptions extends Omit<IdempotentOptions, "transaction" | "ttlMs"> {
  /** How long events can be read after the end. Default one hour. */
  ttlMs?: number | undefined;
  /** The handler is aborted once it has had no reader for this long. Default 120 000. */
  abandonMs?: number | undefined;
  /** Past this, ids included, the handler is aborted and readers end `too_large`. Default 16 MiB. */
  maxStreamBytes?: number | undefined;
}

export interface ResumableMiddlewareOptions<Context> extends Omit<ResumableOptions, "scope" | "ctx"> {
  /** Whose request this is. It must be the same for a stream's POST, GET and DELETE. */
  scope: string | ((context: Context) => string | PromiseLike<string>);
}

export async function serveStream<Given extends Reply>(
  ledger: AnyLedger,
  exchange: StreamExchange<Given>,
  options: ResumableOptions,
): Promise<StreamRuling<Given>> {
  const { method, headers, url, caller } = exchange;
  const settings = withoutContext(options);
  const intake = decide((policy) => policy.takeStreamRequest(settings, method, headers));
  const store = ledgerOf(ledger);
  if (intake.kind === "refuse") return { kind: "answer", answer: intake.answer };

  const { errand, maxBytes } = intake;
  if (errand.kind === "start") {
    const payload = await exchange.readBody(maxBytes);
    if (!payload) return { kind: "answer", answer: decide((policy) => policy.answerTooLarge(maxBytes)) };
    errand.fingerprint = await ledgerFingerprint({ method, url, ...payload });
  }
  const link = new StreamLink(store, settings, intake);
  const visit = Visit.arriving(link, errand);
  const ruling = (async (): Promise<StreamRuling<Given>> => {
    const arrival = await visit.arrive(caller);
    if (arrival.kind === "answer") return arrival;
    if (arrival.kind === "open") return { ...arrival, kind: "stream", cookies: [], body: bodyFrom(visit) };
    const production = new Production(link);
    options.ctx?.waitUntil(production.stored);
    return production.run(exchange);
  })();
  // A claim or a stop must not be dropped half way because its caller has left.
  options.ctx?.waitUntil(ruling.catch(ignore));
  return ruling;
}

/** Checks a middleware's options when it is made. The result gives those of one request. */
export function streamOptionsByRequest<Context>(
  ledger: AnyLedger,
  options: ResumableMiddlewareOptions<Context>,
): (context: Context) => Promise<ResumableOptions> {
  const scope = options?.scope;
  const sample = { ...options, scope: typeof scope === "function" ? "to come" : scope };
  decide((policy) => policy.takeStreamRequest(sample, "GET", {}));
  ledgerOf(ledger);
  return async (context) => ({ ...sample, scope: typeof scope === "function" ? await scope(context) : scope });
}
