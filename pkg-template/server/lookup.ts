// The status route. src/policy/server/fence.rs says what a marked look-up is.

import { callerMistake } from "../core/mistake.js";
import type { HandlerResponse, Terms } from "../generated/edge.js";
import { responseOf } from "./answer.js";
import { decide } from "./core.js";
import { errorListener, LedgerLink } from "./ledger-link.js";
import { type IdempotentOptions, settingsOf } from "./options.js";
import { type AnyLedger, ledgerOf } from "./run.js";
import type { Entry } from "./store.js";

/** A status route is seldom given its write route's options, and must not promise more than that route keeps. */
const shortestMemory = new WeakMap<object, number>();

/** Notes how soon a route forgets a key, and gives the soonest of this process's routes. */
export function noteMemory(ledger: AnyLedger, { expiry }: Terms): number {
  const ms = Math.min(shortestMemory.get(ledger) ?? Infinity, expiry.ttlMs, expiry.keepUnknownMs ?? Infinity);
  shortestMemory.set(ledger, ms);
  return ms;
}

export async function status(given: AnyLedger, jobId: string, options: IdempotentOptions<never>): Promise<Response> {
  const ledger = ledgerOf(given);
  if (typeof jobId !== "string") throw callerMistake("the job id must be a string");
  const settings = settingsOf(options);
  const terms = decide((policy) => policy.handlerTerms(settings));
  const asked = decide((policy) => policy.takeLookup(jobId));
  let entry: Entry<HandlerResponse> = { finding: "absent" };
  if (asked) {
    const place = {
      book: ["scope", settings.scope],
      key: asked.key,
      onError: errorListener(settings.onError),
    } as const;
    const expiry = asked.command.command === "read" ? undefined : terms.expiry;
    entry = await new LedgerLink<HandlerResponse>({ ...terms, ...place, ledger, expiry }).ask(asked.command);
  }
  const remembersMs = Math.min(noteMemory(given, terms), ledger.ageMs?.() ?? Infinity);
  return responseOf(
    decide((policy) => policy.answerLookup(entry, entry.content, remembersMs)),
    entry.body,
  );
}
