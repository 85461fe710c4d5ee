// Claims a key, runs the work and records it: under a lease, or in a transaction. `idempotent` and `once` share this.

import { callerMistake } from "../core/mistake.js";
import { attempt } from "../driver/callbacks.js";
import type { Command, RunEnd, Isolation, Stage, Terms } from "../generated/edge.js";
import type { ObjectNamespace } from "../workers/platform.js";
import type { Bytes } from "./bytes.js";
import { decide } from "./core.js";
import type { LedgerLink } from "./ledger-link.js";
import type { Entry, Ledger, Transaction } from "./store.js";
import { objectLedger } from "./stores/durable-object.js";

/** One of this package's ledgers, or a `JobLedger` binding. */
export type AnyLedger<Tx = unknown> = Ledger<Tx> | ObjectNamespace;

/** What the work leaves to record, and to give to its caller. */
export interface Concluded<Content, Result> {
  readonly command: Command;
  readonly content?: Content | undefined;
  readonly body?: Bytes | undefined;
  readonly result: Result;
}

type Work<Content, Result, Tx> = (tx: Tx | undefined) => Promise<Concluded<Content, Result>>;

export type Run<Content, Result> =
  | { readonly kind: "not_granted"; readonly entry: Entry<Content> }
  | { readonly kind: "concluded"; readonly result: Result }
  | { readonly kind: "broke_off"; readonly ending: RunEnd };

const DOUBTFUL: Command = { command: "finish", standing: "doubtful" };

export function ledgerOf<Tx>(given: AnyLedger<Tx>, terms?: Terms): Ledger<Tx> {
  const ledger = isNamespace(given) ? objectLedger(given) : given;
  if (typeof ledger?.open !== "function" || typeof ledger.hasTransactions !== "boolean") {
    throw callerMistake("the ledger must be a postgresLedger, sqliteLedger, memoryLedger or Durable Object binding");
  }
  if (terms?.isolation === "transaction" && !ledger.hasTransactions) {
    throw callerMistake('option "transaction" needs a postgresLedger or a sqliteLedger');
  }
  return ledger;
}

function isNamespace(given: AnyLedger): given is ObjectNamespace {
  return typeof (given as ObjectNamespace | undefined)?.idFromName === "function";
}

/** Never rejects for the work's sake or the store's. Their errors go to the link's `onError`. */
export async function runOnce<Content extends object, Result, Tx>(
  link: LedgerLink<Content, Tx>,
  { fingerprint, isolation }: { fingerprint: string; isolation: Isolation },
  work: Work<Content, Result, Tx>,
): Promise<Run<Content, Result>> {
  const claim: Command = { command: "claim", fingerprint };
  const entry = await (isolation === "transaction" ? link.begin(claim) : link.ask(claim));
  if ("commit" in entry) return inTransaction(link, claim, entry, work);
  if (entry.finding !== "granted") return { kind: "not_granted", entry };
  return link.holdDuring(() => underLease(link, work));
}

async function underLease<Content extends object, Result, Tx>(
  link: LedgerLink<Content, Tx>,
  work: Work<Content, Result, Tx>,
): Promise<Run<Content, Result>> {
  try {
    const { command, content, body, result } = await work(undefined);
    await link.ask(command, content, body);
    return { kind: "concluded", result };
  } catch (error) {
    link.onError(error);
    await link.ask(DOUBTFUL);
    return { kind: "broke_off", ending: "doubtful" };
  }
}

async function inTransaction<Content extends object, Result, Tx>(
  link: LedgerLink<Content, Tx>,
  claim: Command,
  transaction: Transaction<Tx>,
  work: Work<Content, Result, Tx>,
): Promise<Run<Content, Result>> {
  const { connection, loan } = transaction;
  let stage: Stage = "broken";
  let concluded: Concluded<Content, Result> | undefined;
  try {
    concluded = await Promise.race([work(connection), loan.broken]).finally(() => loan.end());
    const { command, content, body, result } = concluded;
    if (!decide((policy) => policy.commits(command))) stage = "declined";
    else if (!(await transaction.record(link.order(command, content), body))) stage = "claim_lost";
    else {
      stage = "commit_sent";
      await transaction.commit();
      transaction.close();
      return { kind: "concluded", result };
    }
  } catch (error) {
    link.onError(error);
  }
  const trace = await attempt(() => transaction.rollBack());
  transaction.close();
  const ending = decide((policy) => policy.endingAfter({ stage, trace }));
  if (ending === "as_concluded") return { kind: "concluded", result: concluded!.result };
  if (ending === "doubtful") {
    link.onError(callerMistake("a COMMIT or ROLLBACK through tx ended the ledger's transaction; use a SAVEPOINT"));
    await link.ask(claim);
    await link.ask(DOUBTFUL);
  }
  return { kind: "broke_off", ending };
}
