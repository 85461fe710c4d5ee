import { notify } from "../driver/callbacks.js";
import type { Context } from "./context.js";
import type { Entry } from "./entry.js";
import { stored, unreadable } from "./error.js";
import type { Release, RoundPlan } from "./policy.js";
import { Round } from "./round.js";
import type { Senders } from "./senders.js";
import { asOutcome } from "./statuses.js";

export interface Errand {
  readonly entry: Entry;
  readonly task: "round" | "hurry" | "chore";
  /** The queue has been stopped since the task began. */
  stopped: boolean;
}

/** Locks a job, and does what its record then calls for. */
export async function take(context: Context, senders: Senders, errand: Errand): Promise<Release> {
  const { mirror } = context;
  const { entry, task } = errand;
  const unlock = await stored(() => mirror.peers.tryLock(entry.key));
  if (!unlock) return "locked";
  try {
    if ((await mirror.sense()) !== entry.record?.owner) return "done";
    await mirror.tidySlot(entry.record!);
    const [held, hurried] = [task === "chore" || errand.stopped, task === "hurry"];
    const { round } = await mirror.apply(entry.key, { kind: "take", held, hurried, leftMs: senders.leftMs(entry) });
    if (round && entry.record?.job.order === round.order) await runRound(context, senders, errand, round);
    return "done";
  } finally {
    entry.round = undefined;
    unlock();
  }
}

async function runRound(context: Context, senders: Senders, errand: Errand, plan: RoundPlan): Promise<void> {
  const { mirror, options } = context;
  const { entry } = errand;
  const { bodyBytes } = entry.record!.request;
  const round = (entry.round = new Round(context, entry, plan));
  if (errand.stopped) round.stop();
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
