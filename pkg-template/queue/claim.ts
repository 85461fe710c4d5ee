import { notify } from "../driver/callbacks.js";
import type { Decision, Purpose, Release } from "../generated/queue.js";
import type { Context } from "./context.js";
import type { Entry } from "./entries.js";
import { stored, unreadable } from "./error.js";
import { Round } from "./round.js";
import type { Waiters } from "./waiters.js";
import { asOutcome } from "./statuses.js";

/** This queue's turn at one job, from asking for its lock to giving that up. */
export interface Claim {
  readonly entry: Entry;
  readonly purpose: Purpose;
  /** The queue has been stopped since it began. */
  stopped: boolean;
}

/** Locks a job, and does what its record then calls for. */
export async function take(context: Context, waiters: Waiters, claim: Claim): Promise<Release> {
  const { cache, session, policy } = context;
  const { entry, purpose } = claim;
  const unlock = await stored(() => cache.peers.tryLock(entry.key));
  if (!unlock) return "locked";
  try {
    if (!(await session.isSignedIn()) || !entry.record) return "done";
    await cache.reconcileSlot(entry.record);
    await cache.catchUp();
    const step = { take: { purpose, stopped: claim.stopped, leftMs: waiters.leftMs(entry) } };
    const decision = await cache.apply(entry.key, step);
    if (decision.kind === "begin" && entry.record?.job.order === decision.plan.order) {
      await runRound(context, waiters, claim, decision);
    }
    return "done";
  } finally {
    entry.round = undefined;
    policy.forgetRound(entry.id);
    unlock();
  }
}

async function runRound(
  context: Context,
  waiters: Waiters,
  claim: Claim,
  { round: id, plan }: Extract<Decision, { kind: "begin" }>,
): Promise<void> {
  const { cache, options } = context;
  const { entry } = claim;
  const { bodyBytes } = entry.record!.request;
  const round = (entry.round = new Round(context, entry, id, plan));
  if (claim.stopped) round.stop();
  const { text } = entry;
  const body = bodyBytes === undefined ? undefined : await stored(() => options.store.body(entry.key));
  if (bodyBytes !== undefined && !(ArrayBuffer.isView(body) && body.byteLength === bodyBytes)) {
    // A job that has just been cancelled has rightly lost its body.
    if ((await cache.read(entry.key)).text === text) cache.quarantine(entry, unreadable("corrupt_record", entry.key));
    return;
  }
  const response = await round.run(body);
  const isShared = waiters.offer(entry, response);
  if (!options.onSuccess || entry.record?.job.order !== plan.order) return;
  const status = cache.statuses.of(entry.record);
  if (status.state !== "succeeded") return;
  const outcome = asOutcome(status, isShared ? response?.clone() : response);
  notify(options.onSuccess, outcome, context.link.blame(status.jobId, "onSuccess"));
}
