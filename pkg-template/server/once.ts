import { callerMistake } from "../core/mistake.js";
import type { StoredValue } from "../generated/edge.js";
import { parseJson } from "./bytes.js";
import { canonicalKey } from "./canonical-key.js";
import { decide } from "./core.js";
import { sha256 } from "./hash.js";
import { track } from "./drain.js";
import { labelText } from "./label.js";
import { errorListener, LedgerLink } from "./ledger-link.js";
import { observe } from "./observe-work.js";
import type { IdempotentOptions, Label } from "./options.js";
import { type AnyLedger, type Claim, ledgerOf, runOnce } from "./run.js";
import type { Ledger } from "./store.js";
import { sleep } from "./waiting.js";

export interface OnceOptions extends Pick<
  IdempotentOptions,
  "scope" | "transaction" | "leaseMs" | "ttlMs" | "keepUnknownMs" | "onError"
> {
  /** Names the work: a string, or an array of JSON values, whose properties may come in any order. */
  key: string | readonly unknown[];
  /** With `generate` or `idempotent`, a later call runs work again that threw or was cut off. Default `write`. */
  effect?: "write" | "idempotent" | "generate" | undefined;
  /** JSON of up to 1 KiB, by which an operator tells whose work this is. */
  label?: Label | undefined;
  /** How long to wait for another call that is running the same work. Default 30 000. */
  waitMs?: number | undefined;
}

export type OnceResult<Value> = {
  /** Whether an earlier call did the work. */
  replayed: boolean;
  /** In English, for a log or a model. */
  message: string;
} & (
  | {
      state: "succeeded";
      /** The first run's result, through JSON. It is `undefined` if that could not be kept. */
      value: Value;
    }
  | { state: "failed" | "pending" | "unknown"; value: undefined }
);

/** `key` stands for the scope and the given key, and suits `jobId`. */
type Work<Value, Tx> = (context: { key: string; tx: Tx }) => Value | PromiseLike<Value>;

/** Runs `work` once for each scope and key, and gives its result to every repeat. It rejects only for a mistake. */
export function once<Value, Tx>(
  ledger: Ledger<Tx>,
  options: OnceOptions & { transaction: true },
  work: Work<Value, Tx>,
): Promise<OnceResult<Value>>;
export function once<Value, Tx = never>(
  ledger: AnyLedger<Tx>,
  options: OnceOptions,
  work: Work<Value, Tx | undefined>,
): Promise<OnceResult<Value>>;
export async function once<Tx>(
  ledger: AnyLedger<Tx>,
  options: OnceOptions,
  work: Work<unknown, Tx | undefined>,
): Promise<OnceResult<unknown>> {
  ledgerOf(ledger);
  return track(ledger, runOrReplay(ledger, options, work));
}

async function runOrReplay<Tx>(
  given: AnyLedger<Tx>,
  options: OnceOptions,
  work: Work<unknown, Tx | undefined>,
): Promise<OnceResult<unknown>> {
  const settings = { ...options, key: undefined, label: undefined };
  const terms = decide((policy) => policy.workTerms(settings));
  const ledger = ledgerOf(given, terms);
  if (typeof work !== "function") throw callerMistake("the work must be a function");
  const key = await sha256(JSON.stringify([settings.scope, canonicalKey(options.key)]));
  const onError = errorListener(settings.onError);
  const link = new LedgerLink<StoredValue, Tx>({ ...terms, ledger, book: ["once", settings.scope], key, onError });
  const job = { jobId: key, label: await labelText(() => options.label, onError) };
  const resumes = decide((policy) => policy.resumesWork(settings));
  // The key says all that there is to say of the work.
  const claim: Claim = { command: "claim", fingerprint: "", resumes, job };

  for (const began = performance.now(); ;) {
    const run = await runOnce(
      link,
      { claim, isolation: terms.isolation, keeping: "recorded" },
      async ({ tx, finding }) => {
        const { deed, json } = await observe(key, () => work({ key, tx }), onError);
        const { command, content, report } = decide((policy) => policy.concludeWork(settings, key, finding, deed));
        const result = { ...report, value: json && parseJson(json) };
        return { command, content, body: content?.valueLost ? undefined : json, result };
      },
    );
    if (run.kind === "concluded") return run.result as OnceResult<unknown>;
    if (run.kind === "broke_off") return { ...decide((policy) => policy.reportEnding(run.ending)), value: undefined };
    const { entry } = run;
    const next = decide((policy) => policy.afterWorkClaim(settings, entry, entry.content, performance.now() - began));
    if (next.kind === "wait") await sleep(next.delayMs);
    else return { ...next.report, value: entry.body && parseJson(entry.body) } as OnceResult<unknown>;
  }
}
