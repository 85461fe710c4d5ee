import { callerMistake } from "../../core/mistake.js";
import { decide } from "../core.js";
import { errorListener } from "../ledger-link.js";
import { type AnyLedger, ledgerOf } from "../run.js";
import { checkedOptions } from "../stores/options.js";
import { type JobPage, type ListOptions, OpenJobs } from "./jobs.js";
import { page, type PageOptions } from "./page.js";
import { type Judge, reconcile, type Reconciled } from "./reconcile.js";
import { settle, type Verdict } from "./settle.js";

export interface AdminOptions {
  /** Gets what a judge threw, and what went wrong with one job of a pass. Default `console.error`. */
  onError?: ((error: unknown) => unknown) | undefined;
}

/** Each method rejects if the ledger cannot be reached. */
export interface Admin {
  /** A page of the jobs that are not settled, oldest first. */
  list(options?: ListOptions): Promise<JobPage>;
  /** Resolves with `false`, and changes nothing, if the job is not `unknown`. */
  settle(id: string, verdict: Verdict): Promise<boolean>;
  /** Gives each `unknown` job that is due to `judge`, in one process only, and settles it as that says. */
  reconcile(judge: Judge): Promise<Reconciled>;
  /** A page that lists and settles jobs, on whichever path it is mounted. Give it GET and POST. */
  page(request: Request, options: PageOptions): Promise<Response>;
}

/** An operator's tools for the jobs that a ledger cannot settle by itself. */
export function admin(given: AnyLedger, options: AdminOptions = {}): Admin {
  const ledger = ledgerOf(given);
  const listener = checkedOptions("admin", options, ["onError"]).onError;
  if (listener !== undefined && typeof listener !== "function")
    throw callerMistake('option "onError" must be a function');
  const plan = { ...decide((policy) => policy.adminPlan()), onError: errorListener(listener) };
  const jobs = new OpenJobs(ledger, plan);
  const tools: Admin = {
    list: (asked) => jobs.list(asked ?? {}),
    settle: (id, verdict) => settle(jobs, id, verdict),
    reconcile: (judge) => reconcile(jobs, judge, plan),
    page: (request, asked) => page(tools, request, asked, plan.onError),
  };
  return tools;
}
