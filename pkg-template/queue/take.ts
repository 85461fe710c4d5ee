import { notify } from "../driver/callbacks.js";
import type { Errand, Release, RoundId, RoundPlan } from "../generated/queue.js";
import type { Context } from "./context.js";
import type { Entry } from "./entry.js";
import { stored, unreadable } from "./error.js";
import { Round } from "./round.js";
import type { Senders } from "./senders.js";
import { asOutcome } from "./statuses.js";

/** An errand for one job. */
export interface Visit {
  readonly entry: Entry;
  readonly errand: Errand;
  /** The queue has been stopped since the errand began. */
  stopped: boolean;
}

/** Locks a job, and does what its record then calls for. */
export async function take(context: Context, senders: Senders, visit: Visit): Promise<Release> {
  const { mirror, policy } = context;
  const { entry, errand } = visit;
  const unlock = await stored(() => mirror.peers.tryLock(entry.key));
  if (!unlock) return "locked";
  try {
    if ((await mirror.sense()) !== entry.record?.owner) return "done";
    await mirror.tidySlot(entry.record!);
    const step = { take: { errand, stopped: visit.stopped, leftMs: senders.leftMs(entry) } };
    const decision = await mirror.apply(entry.key, step);
    if (decision.kind === "begin" && entry.record?.job.order === decision.plan.order) {
      await runRound(context, senders, visit, decision);
    }
    return "done";
  } finally {
    entry.round = undefined;
    policy.forgetRound(entry.id);
    unlock();
  }
}

async function runRound(context: Context, senders: Senders, visit: Visit, { round: id, plan }: { round: RoundId; plan: RoundPlan }): Promise<void> {
  const { mirror, options } = context;
  const { entry } = visit;
  const { bodyBytes } = entry.record!.request;
  const round = (entry.round = new Round(context, entry, id, plan));
  if (visit.stopped) round.stop();
  const { text } = entry;
  const body = bodyBytes === undefined ? undefined : await stored(() => options.store.body(entry.key));
  if (bodyBytes !== undefined && !(ArrayBuffer.isView(body) && body.byteLength === bodyBytes)) {
    // A job that has just been cancelled has rightly lost its body.
    if ((await mirror.read(entry.key)).text === text) mirror.condemn(entry, unreadable("corrupt_record", entry.key));
    return;
  }
  const response = await round.run(body);
  const isShared = senders.offer(entry, response);
  if (!options.onSuccess || entry.record?.job.order !== plan.order) return;
  const status = mirror.statuses.of(entry.record);
  if (status.state === "succeeded")
    notify(options.onSuccess, asOutcome(status, isShared ? response?.clone() : response));
}
