// Which id one user's form sends under, and what is known of it. Every verdict is the client's.

import type { Outcome } from "../types/status.js";
import { checksumOf, isSame, type Payload } from "./payload.js";
import type { Run } from "./run.js";
import type { JobRecord, SavedJob } from "./saved-job.js";

type Standing =
  | { readonly is: "unapplied" | "doubtful" }
  /** `success` is there if this page saw which body it was. */
  | { readonly is: "applied"; readonly success?: { readonly payload: Payload; readonly outcome: Outcome } }
  /** It was applied with a body other than this one. */
  | { readonly is: "conflicting"; readonly payload: Payload };

type Job = JobRecord & { readonly standing: Standing };

const isConflict = ({ state, reason }: Outcome): boolean => state === "failed" && reason === "key_conflict";

/** `randomUUID` is missing on a page that is served over plain HTTP. */
export const newJobId = (): string => crypto.randomUUID?.() ?? crypto.getRandomValues(new Uint32Array(4)).join("-");

const newJob = (): Job => ({ jobId: newJobId(), startedAt: Date.now(), standing: { is: "unapplied" } });

export class FormJob {
  readonly #saved: SavedJob;
  #job: Job | undefined;

  constructor(saved: SavedJob) {
    this.#saved = saved;
  }

  get standing(): Standing["is"] | undefined {
    return this.#job?.standing.is;
  }

  /** Takes over what an earlier page, or another tab, has left. */
  load(): void {
    const [record, job] = [this.#saved.read(), this.#job];
    if (!record || this.standing === "doubtful" || (this.#isApplied && record.jobId === job?.jobId)) return;
    this.#job = { ...record, standing: { is: record.hasFailed ? "unapplied" : "doubtful" } };
  }

  forget(): void {
    if (this.#job) this.#saved.remove(this.#job.jobId);
    this.#job = undefined;
  }

  /** `wasSettled` says that the job's end was known when the person gave this body. */
  async send(run: Run, payload: Payload, wasSettled: boolean): Promise<Outcome> {
    const job = this.#job ?? newJob();
    const { standing } = job;
    if (standing.is === "applied" && standing.success) {
      if (await isSame(payload, standing.success.payload)) return standing.success.outcome;
      if (wasSettled) return this.#sendAs(newJob(), run, payload);
    }
    // A double click must not turn a conflict into a second job.
    const isRepeat = standing.is === "conflicting" && (await isSame(payload, standing.payload));
    const mayBeNew = wasSettled && this.#isApplied && !isRepeat;
    const outcome = await this.#sendAs(job, run, payload);
    const isOther = isConflict(outcome) && (outcome.attempts > 0 || checksumOf(payload) !== job.checksum);
    return mayBeNew && isOther && !run.isReplaced ? this.#sendAs(newJob(), run, payload) : outcome;
  }

  /** `undefined` if it adds nothing to what is known. */
  async check(run: Run): Promise<Outcome | undefined> {
    const job = this.#job;
    if (!job) return undefined;
    const outcome = await run.check(job.jobId, job.startedAt);
    if (outcome.state === "succeeded") this.#keep(job, { is: "applied" });
    else if (outcome.state === "pending" && !this.#isApplied) this.#keep(job, { is: "doubtful" });
    else if (outcome.state === "failed" && !this.#isApplied) this.#keep(job, { is: "unapplied" });
    else if (job.standing.is === "unapplied") return undefined;
    return outcome;
  }

  get #isApplied(): boolean {
    return this.standing === "applied" || this.standing === "conflicting";
  }

  async #sendAs(before: Job, run: Run, payload: Payload): Promise<Outcome> {
    const { jobId, standing } = before;
    const checksum = checksumOf(payload);
    const isFresh = standing.is === "unapplied";
    const isApplied = !isFresh && standing.is !== "doubtful";
    let job = isFresh ? { ...before, startedAt: Date.now(), checksum } : before;
    if (!isApplied) this.#keep(job, { is: "doubtful" });

    // Only as a `write` is an applied id compared, and not sent again.
    const init = { jobId, ...(!isFresh && { resume: true, startedAt: job.startedAt }) };
    let outcome = await run
      .send(payload, isApplied ? { ...init, effect: "write" } : init, () => {
        if (!isApplied && job.checksum !== checksum) this.#keep((job = { ...job, checksum }), { is: "doubtful" });
      })
      .catch((mistake: unknown) => {
        if (isFresh) this.#keep(before, standing);
        throw mistake;
      });

    // A look-up that is no ledger's vouches for the id, whichever body it had.
    const isCompared = outcome.attempts > 0 || outcome.response?.headers.has("x-job-fingerprint");
    if (outcome.state === "succeeded" && !isCompared && job.checksum !== checksum) outcome = run.conflict(outcome);

    if (outcome.state === "succeeded") this.#keep(job, { is: "applied", success: { payload, outcome } });
    else if (isConflict(outcome)) this.#keep(before, { is: "conflicting", payload });
    else if (!isApplied && ["failed", "cancelled"].includes(outcome.state)) this.#keep(job, { is: "unapplied" });
    return outcome;
  }

  #keep(job: Job, standing: Standing): void {
    this.#job = { ...job, standing, hasFailed: standing.is === "unapplied" || undefined };
    if (standing.is === "applied" || standing.is === "conflicting") this.#saved.remove(job.jobId);
    else this.#saved.write(this.#job);
  }
}
