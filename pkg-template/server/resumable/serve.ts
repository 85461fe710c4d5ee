// `resumable`, apart from how a framework shows a request and takes a response.

import { ignore } from "../../driver/callbacks.js";
import { decide } from "../core.js";
import { track } from "../drain.js";
import type { Reply } from "../exchange.js";
import { fingerprintsOf } from "../fingerprint.js";
import { type IdempotentOptions, type PerRequest, scoped, settingsOf, unscoped } from "../options.js";
import { type AnyLedger, ledgerOf } from "../run.js";
import { bodyFrom } from "./body.js";
import type { StreamExchange, StreamRuling } from "./exchange.js";
import { StreamLink } from "./link.js";
import { Production } from "./production.js";
import { Visit } from "./visit.js";

export interface ResumableOptions<Subject = Request> extends Omit<
  IdempotentOptions<Subject>,
  "transaction" | "required" | "label" | "ttlMs" | "keepUnknownMs"
> {
  /** How long events can be read after the end. Default one hour. */
  ttlMs?: number | undefined;
  /** The handler is aborted once it has had no reader for this long. Default 120 000. */
  abandonMs?: number | undefined;
  /** Past this, ids included, the handler is aborted and readers end `too_large`. Default 128 MiB. */
  maxStreamBytes?: number | undefined;
}

/** `scope` must be the same for a stream's POST, GET and DELETE. */
export type ResumableMiddlewareOptions<Context> = PerRequest<ResumableOptions<Context>, Context>;

export async function serveStream<Subject, Given extends Reply>(
  ledger: AnyLedger,
  exchange: StreamExchange<Subject, Given>,
  options: ResumableOptions<Subject>,
): Promise<StreamRuling<Given>> {
  const settings = settingsOf(options);
  const intake = decide((policy) => policy.takeStreamRequest(settings, exchange.method, exchange.headers));
  const store = ledgerOf(ledger);
  if (intake.kind === "refuse") return { kind: "answer", answer: intake.answer };

  const { request, maxBytes } = intake;
  let production: Production | undefined;
  const ruling = (async (): Promise<StreamRuling<Given>> => {
    if (request.kind === "start") {
      const payload = await exchange.readBody(maxBytes);
      if (!payload) return { kind: "answer", answer: decide((policy) => policy.answerTooLarge(maxBytes)) };
      Object.assign(request, await fingerprintsOf(exchange, payload, options.fingerprint));
    }
    const link = new StreamLink(store, settings, intake);
    const visit = Visit.arriving(link, request);
    const arrival = await visit.arrive(exchange.caller);
    if (arrival.kind === "answer") return arrival;
    if (arrival.kind === "open") return { ...arrival, kind: "stream", cookies: [], body: bodyFrom(visit) };
    production = new Production(link);
    return production.run(exchange);
  })();
  // A claim or a stop must not be dropped half way because its caller has left.
  const done = ruling.then(() => production?.stored, ignore);
  options.ctx?.waitUntil(done);
  if (request.kind === "start") void track(ledger, done);
  return ruling;
}

/** Checks a middleware's options when it is made. The result gives those of one request. */
export function streamOptionsByRequest<Context>(
  ledger: AnyLedger,
  options: ResumableMiddlewareOptions<Context>,
): (context: Context) => Promise<ResumableOptions<Context>> {
  decide((policy) => policy.takeStreamRequest(settingsOf(unscoped(options)), "GET", {}));
  ledgerOf(ledger);
  return (context) => scoped(options, context);
}
