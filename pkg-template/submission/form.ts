// Puts a form's submits, recoveries and changes of user in order, and shows how the latest stands.

import type { ResilientFetch } from "../client.js";
import { callerMistake } from "../core/mistake.js";
import { ignore, notify } from "../driver/callbacks.js";
import { linkOf } from "../driver/client-link.js";
import type { Outcome, Status } from "../types/status.js";
import { FormJob, newJobId } from "./form-job.js";
import { isSame, type Payload, payloadOf } from "./payload.js";
import { type Hindrance, Run } from "./run.js";
import { SavedJob } from "./saved-job.js";
import type { Submission, SubmissionOptions, SubmitInit } from "./types.js";

export interface Progress {
  readonly status: Status | undefined;
  /** Whether a `submit`, a `recover` or the check after a reload is under way. */
  readonly isPending: boolean;
}

export const IDLE: Progress = { status: undefined, isPending: false };

/** All that belongs to one user. */
interface Session {
  readonly owner: string | null;
  readonly job: FormJob;
  last?: { readonly payload: Payload; readonly init: SubmitInit | undefined } | undefined;
  outcome?: Outcome | undefined;
  /** `payload` is `undefined` for a check. */
  running?: { readonly run: Run; readonly payload: Payload | undefined; readonly end: Ending } | undefined;
}

type Ending = Promise<Outcome | undefined>;

interface Decision {
  readonly end: Ending;
}

type Start = (payload: Payload | undefined, init: SubmitInit | undefined) => Ending;
type Decide = (session: Session, start: Start) => Decision | Promise<Decision>;

/** Each caller may read the body. */
function withOwnResponse(outcome: Outcome): Outcome {
  if (!outcome.response || outcome.response.bodyUsed) return outcome;
  const response = { value: outcome.response.clone() };
  return Object.freeze(
    Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(outcome), response }),
  ) as Outcome;
}

/** Making one does nothing, so React may do it while it renders. */
export class Form implements Submission {
  /** Read at each use. */
  options: SubmissionOptions;
  readonly #client: ResilientFetch;
  readonly #watchers = new Set<() => void>();
  #progress = IDLE;
  #session: Session | undefined;
  #admissions: Promise<unknown> = Promise.resolve();
  #unfinished = 0;
  /** The status that is shown says only that `owner` gave no answer. */
  #isUnidentified = false;

  constructor(client: ResilientFetch, options: SubmissionOptions) {
    linkOf(client, "a submission's client");
    if (typeof options?.name !== "string" || !options.name) throw callerMistake('a submission needs a "name"');
    if (!options.url) throw callerMistake('a submission needs a "url"');
    for (const name of ["body", "jobId", "resume", "startedAt"]) {
      if (Reflect.get(options, name) !== undefined) throw callerMistake(`a submission sets "${name}" itself`);
    }
    this.#client = client;
    this.options = options;
  }

  readonly submit: Submission["submit"] = async (body, init) => {
    const given = payloadOf(body);
    const outcome = await this.#admit("submit", init, async (session, start) => {
      const payload = (await isSame(given, session.last?.payload)) ? session.last!.payload : given;
      session.last = { payload, init: init && { ...init, signal: this.options.signal ?? null } };
      return { end: session.running?.payload === payload ? session.running.end : start(payload, init) };
    });
    return outcome!;
  };

  readonly recover: Submission["recover"] = () =>
    this.#admit("recover", this.#session?.last?.init, (session, start) => {
      const { job, last, outcome, running } = session;
      if (running) return { end: running.end };
      const isDue = job.standing === "doubtful" || outcome?.next === "try_later" || outcome?.next === "regenerate";
      if (isDue && job.standing !== "conflicting") return { end: start(last?.payload, last?.init) };
      const isChecked = job.standing === "conflicting" || (job.standing && !outcome);
      return { end: isChecked ? start(undefined, last?.init) : Promise.resolve(outcome) };
    });

  readonly reset: Submission["reset"] = () => {
    const session = this.#session;
    if (!session || session.running || session.job.standing === "doubtful") return;
    session.job.forget();
    session.last = session.outcome = undefined;
    this.#publish({ status: undefined });
  };

  readonly getSnapshot: Submission["getSnapshot"] = () => this.#progress.status;

  readonly subscribe: Submission["subscribe"] = (listener) => {
    let seen = this.#progress.status;
    return this.watch(() => seen === this.#progress.status || listener((seen = this.#progress.status)));
  };

  readonly getProgress = (): Progress => this.#progress;

  readonly watch = (watcher: () => unknown): (() => void) => {
    const own = (): void => void notify(watcher, undefined, console.error);
    this.#watchers.add(own);
    return () => void this.#watchers.delete(own);
  };

  /** Checks the job that an earlier page has left, if there is one. */
  restore(): void {
    const checking = this.#admit("restore", undefined, (session, start) => {
      const isUnseen = session.job.standing && !session.outcome && !session.running;
      return { end: isUnseen ? start(undefined, undefined) : Promise.resolve(undefined) };
    });
    checking.catch(console.error);
  }

  /** Decides in the order of the calls, though asking for the owner and comparing files take time. */
  async #admit(act: "submit" | "recover" | "restore", init: SubmitInit | undefined, decide: Decide): Ending {
    const [began, earlier, jobId] = [performance.now(), this.#admissions, newJobId()];
    const waiting = this.#runOf(init, began);
    const identifying = this.#identify(waiting, earlier, jobId);
    const admission = Promise.all([identifying, earlier]).then(([found]) => {
      if (typeof found === "string") return act === "submit" ? this.#dropBody() : undefined;
      const session = this.#sessionOf(found.owner);
      return decide(session, (payload, own) => this.#start(session, payload, this.#runOf(own, began)));
    });
    this.#admissions = admission.catch(ignore);
    const deciding = identifying.then<Decision | undefined>((found) => {
      if (typeof found !== "string") return admission;
      return { end: Promise.resolve(act === "restore" ? undefined : this.#endUnidentified(waiting, found, jobId)) };
    });
    const outcome = await (await (act === "restore" ? deciding : this.#whilePending(deciding)))!.end;
    return outcome && withOwnResponse(outcome);
  }

  async #identify(run: Run, turn: Promise<unknown>, jobId: string): Promise<{ owner: string | null } | Hindrance> {
    const link = linkOf(this.#client, "client");
    const { owner } = link.options;
    if (!owner) return { owner: null };
    const asking = turn.then(async () => ({ owner: (await owner()) ?? null }));
    // What it throws may quote a credential. A client whose core has not come has nobody to tell.
    return run.within(asking.catch((error: unknown) => (link.blame?.(jobId, "owner")?.(error), "owner" as const)));
  }

  /** A body that is nobody's cannot be kept, and the one before it is no longer the last. */
  #dropBody(): undefined {
    this.#session?.running?.run.replace();
    if (this.#session) this.#session.last = undefined;
  }

  /** With no owner there is no telling which job is meant, so any that may have been applied leaves a doubt. */
  #endUnidentified(run: Run, why: Hindrance, jobId: string): Outcome {
    const [session, { name, storage }] = [this.#session, this.options];
    const isInDoubt =
      (session?.job.standing ?? "unapplied") !== "unapplied" ||
      (new SavedJob(name, null, storage).hasAnyInDoubt() ?? !session);
    const outcome = run.unidentified(jobId, why, isInDoubt);
    run.report(outcome);
    this.#isUnidentified = true;
    return outcome;
  }

  #sessionOf(owner: string | null): Session {
    if (this.#session?.owner !== owner) {
      this.#session?.running?.run.replace();
      this.#session = { owner, job: new FormJob(new SavedJob(this.options.name, owner, this.options.storage)) };
      this.#publish({ status: undefined });
    } else if (this.#isUnidentified) this.#publish({ status: this.#session.outcome });
    this.#isUnidentified = false;
    if (!this.#session.running) this.#session.job.load();
    return this.#session;
  }

  #runOf(own: SubmitInit | undefined, began: number): Run {
    const { name: _, storage: __, url, ...shared } = this.options;
    const headers = new Headers(shared.headers);
    new Headers(own?.headers).forEach((value, name) => headers.set(name, value));
    const target = { client: this.#client, url: `${url}`, init: { ...shared, ...own, headers } };
    return new Run(target, began, (status) => this.#publish({ status }));
  }

  /** Sends `payload`, or with none checks, once the run before has ended. */
  #start(session: Session, payload: Payload | undefined, run: Run): Ending {
    const { job, running: earlier } = session;
    const wasSettled = job.standing !== "doubtful";
    earlier?.run.replace();

    const perform = async (): Ending => {
      // A body that was given in the same tick takes this one's place before anything is sent.
      await Promise.allSettled([earlier?.end, run.within(this.#admissions)]);
      try {
        if (run.isReplaced) return payload && (await run.send(payload, {}));
        const outcome = await (payload ? job.send(run, payload, wasSettled) : job.check(run));
        if (session.running?.run === run) session.running = undefined;
        if (!run.isReplaced) session.outcome = outcome ?? session.outcome;
        if (outcome) run.report(outcome);
        else if (!run.isReplaced) this.#publish({ status: session.outcome });
        return outcome;
      } finally {
        if (session.running?.run === run) session.running = undefined;
      }
    };
    session.running = { run, payload, end: this.#whilePending(perform()) };
    return session.running.end;
  }

  async #whilePending<Result>(work: Promise<Result>): Promise<Result> {
    this.#unfinished++;
    this.#publish({ isPending: true });
    try {
      return await work;
    } finally {
      this.#publish({ isPending: --this.#unfinished > 0 });
    }
  }

  #publish(changes: Partial<Progress>): void {
    const [old, now] = [this.#progress, { ...this.#progress, ...changes }];
    if (old.status === now.status && old.isPending === now.isPending) return;
    this.#progress = now;
    for (const watcher of Array.from(this.#watchers)) watcher();
  }
}

/** Owns one form's job, through double clicks, lost requests and answers, edits and reloads. */
export function submission(client: ResilientFetch, options: SubmissionOptions): Submission {
  const form = new Form(client, { ...options });
  form.restore();
  const { submit, recover, reset, getSnapshot, subscribe } = form;
  return { submit, recover, reset, getSnapshot, subscribe };
}
