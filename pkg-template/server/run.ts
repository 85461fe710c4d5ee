// Claims a key, runs the work and records it: under a lease, or in a transaction. `idempotent` and `once` share this.

import { callerMistake } from "../core/mistake.js";
import { attempt, ignore } from "../driver/callbacks.js";
import type { Command, Finding, RunEnd, Isolation, Stage, Terms } from "../generated/edge.js";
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
  /** The command instead, if the work wrote nothing through its transaction. */
  readonly ifUnwritten?: Command | undefined;
  readonly content?: Content | undefined;
  readonly body?: Bytes | undefined;
  readonly result: Result;
}

export type Claim = Extract<Command, { command: "claim" }>;

export interface RunPlan {
  readonly claim: Claim;
  readonly isolation: Isolation;
  /** A transaction that is `unrecorded` commits without its key. */
  readonly keeping: "recorded" | "unrecorded";
}

/** What work has while it holds its key. */
export interface Grant<Tx> {
  readonly finding: Finding;
  readonly tx: Tx | undefined;
  /** Shows that the work is alive, though it runs no statement. */
  readonly renew: () => void;
}

type Work<Content, Result, Tx> = (grant: Grant<Tx>) => Promise<Concluded<Content, Result>>;

export type Run<Content, Result> =
  | { readonly kind: "not_granted"; readonly entry: Entry<Content> }
  | { readonly kind: "concluded"; readonly result: Result }
  | { readonly kind: "broke_off"; readonly ending: RunEnd };

const DOUBTFUL: Command = { command: "finish", standing: "doubtful" };
const RELEASED: Command = { command: "finish", standing: "released" };

export function ledgerOf<Tx>(given: AnyLedger<Tx>, terms?: Terms): Ledger<Tx> {
  const ledger = isNamespace(given) ? objectLedger(given) : given;
  if (typeof ledger?.open !== "function" || typeof ledger.hasTransactions !== "boolean") {
    throw callerMistake("the ledger must be a postgresLedger or another of this package, or a Durable Object binding");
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
  plan: RunPlan,
  work: Work<Content, Result, Tx>,
): Promise<Run<Content, Result>> {
  const { claim, isolation } = plan;
  const entry = await (isolation === "transaction" ? link.begin(claim) : link.ask(claim));
  if ("commit" in entry) return inTransaction(link, plan, entry, work);
  const { finding } = entry;
  if (finding !== "granted" && finding !== "resumed" && finding !== "taken_over") return { kind: "not_granted", entry };
  return link.holdDuring(() => underLease(link, () => work({ finding, tx: undefined, renew: ignore })));
}

async function underLease<Content extends object, Result, Tx>(
  link: LedgerLink<Content, Tx>,
  work: () => Promise<Concluded<Content, Result>>,
): Promise<Run<Content, Result>> {
  try {
    const { command, content, body, result } = await work();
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
  { claim, keeping }: RunPlan,
  transaction: Transaction<Tx>,
  work: Work<Content, Result, Tx>,
): Promise<Run<Content, Result>> {
  const { loan } = transaction;
  const grant = {
    finding: "granted",
    tx: transaction.connection,
    renew: renewer(transaction, link.renewEveryMs),
  } as const;
  let stage: Stage = "broken";
  let concluded: Concluded<Content, Result> | undefined;
  try {
    concluded = await Promise.race([transaction.enclose(() => work(grant)), loan.broken]).finally(() => loan.end());
    const { ifUnwritten, content, body, result } = concluded;
    const command = ifUnwritten && !(await transaction.hasWritten()) ? ifUnwritten : concluded.command;
    const record = (): Promise<boolean> =>
      keeping === "recorded"
        ? transaction.record(link.order(command, content), body)
        : transaction.record(link.order(RELEASED));
    if (!decide((policy) => policy.commits(command))) stage = "declined";
    else if (!(await record())) stage = "claim_lost";
    else {
      stage = "commit_sent";
      await transaction.commit();
      transaction.close();
      return { kind: "concluded", result };
    }
  } catch (error) {
    link.onError(error);
  }
  const found = await attempt(() => transaction.rollBack());
  // A commit without the key leaves no more trace than a rollback.
  const trace = keeping === "unrecorded" && stage === "commit_sent" ? undefined : found;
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

function renewer(transaction: Transaction<unknown>, everyMs: number): () => void {
  const { loan } = transaction;
  let dueAt = 0;
  return () => {
    loan.renew();
    if (loan.isOver || performance.now() < dueAt) return;
    dueAt = performance.now() + everyMs;
    void attempt(() => transaction.keepAlive?.());
  };
}
