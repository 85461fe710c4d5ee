import { callerMistake } from "../../core/mistake.js";
import type { AdminPlan } from "../../generated/edge.js";
import { Bell } from "../waiting.js";
import type { AdminJob, OpenJobs } from "./jobs.js";
import { settle, type Verdict } from "./settle.js";

/** `undefined` leaves the job in doubt. */
export type Judge = (job: AdminJob) => Verdict | undefined | void | PromiseLike<Verdict | undefined | void>;

export interface Reconciled {
  /** The jobs that were given to the judge. */
  seen: number;
  settled: number;
}

export async function reconcile(
  jobs: OpenJobs,
  judge: Judge,
  { judgesAtOnce, slowJudgeMs, hungJudgeMs, onError }: AdminPlan & { onError: (error: unknown) => unknown },
): Promise<Reconciled> {
  if (typeof judge !== "function") throw callerMistake("the judge must be a function");
  const counts = { seen: 0, settled: 0 };
  const slow: Promise<void>[] = [];

  async function hear(job: AdminJob): Promise<void> {
    const { id } = job;
    counts.seen++;
    const verdict = await judge(job);
    if (verdict !== undefined && verdict !== null && (await settle(jobs, id, verdict))) counts.settled++;
  }

  async function review(job: AdminJob): Promise<void> {
    if (!(await jobs.order(job.id, { command: "review" }))) return;
    const hearing = hear(job).catch((error: unknown) => void onError(error));
    if (await endsWithin(hearing, slowJudgeMs)) return;
    const complaint = `resilient-fetch: reconcile's judge gave no verdict within ${hungJudgeMs} ms`;
    slow.push(
      endsWithin(hearing, hungJudgeMs - slowJudgeMs).then(
        (hasEnded) => void (hasEnded || onError(new Error(complaint))),
      ),
    );
  }

  let cursor: string | undefined;
  do {
    const page = await jobs.list({ cursor });
    const waiting = page.jobs.values();
    const reviewInTurn = async (): Promise<void> => {
      for (const job of waiting) await review(job).catch(onError);
    };
    await Promise.all(Array.from({ length: judgesAtOnce }, reviewInTurn));
    cursor = page.cursor;
  } while (cursor);
  await Promise.all(slow);
  return { ...counts };
}

async function endsWithin(work: Promise<void>, ms: number): Promise<boolean> {
  const bell = new Bell();
  let hasEnded = false;
  void work.then(() => ((hasEnded = true), bell.ring()));
  await bell.wait(ms);
  return hasEnded;
}
