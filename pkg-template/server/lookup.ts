// The status route. src/policy/server/fence.rs says what a marked look-up is.

import { callerMistake } from "../core/mistake.js";
import type { HandlerResponse } from "../generated/edge.js";
import { responseOf } from "./answer.js";
import { decide } from "./core.js";
import { errorListener, LedgerLink } from "./ledger-link.js";
import { type IdempotentOptions, settingsOf } from "./options.js";
import { addRoute, remembersMs } from "./retention.js";
import { type AnyLedger, ledgerOf } from "./run.js";
import type { Entry } from "./store.js";

export async function status(given: AnyLedger, jobId: string, options: IdempotentOptions<never>): Promise<Response> {
  const ledger = ledgerOf(given);
  if (typeof jobId !== "string") throw callerMistake("the job id must be a string");
  const settings = settingsOf(options);
  const terms = decide((policy) => policy.handlerTerms(settings));
  const asked = decide((policy) => policy.takeLookup(jobId));
  const onError = errorListener(settings.onError);
  const place = { book: ["scope", settings.scope], key: asked?.key ?? "", timeouts: terms.timeouts, onError } as const;
  let entry: Entry<HandlerResponse> = { finding: "absent" };
  if (asked) {
    const expiry = asked.command.command === "read" ? undefined : terms.expiry;
    entry = await new LedgerLink<HandlerResponse>({ ...place, ledger, expiry }).ask(asked.command);
  }
  // An id that can be no key is absent whatever the ledger holds.
  const isAbsent = asked && entry.finding === "absent";
  const spanMs = isAbsent ? await remembersMs(given, ledger, terms, place) : addRoute(given, terms).shortestMs;
  return responseOf(
    decide((policy) => policy.answerLookup(spanMs === undefined ? {} : entry, entry.content, spanMs ?? 0)),
    entry.body,
  );
}
