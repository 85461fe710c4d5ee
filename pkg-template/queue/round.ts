import { ignore, notify } from "../driver/callbacks.js";
import { type HeaderMap, readHeaders } from "../driver/headers.js";
import type {
  Checkpoint,
  Decision,
  Progress,
  RequestKind,
  RoundId,
  RoundPlan,
  RoundStatus,
  Step,
} from "../generated/queue.js";
import type { ResilientInit } from "../types/options.js";
import type { AttemptRecord, Outcome } from "../types/status.js";
import type { Context } from "./context.js";
import type { Entry } from "./entry.js";
import type { StoredRecord } from "./record.js";

/** Runs one call of the client's for a stored job, and tells the policy of each step. The job's lock is held throughout. */
export class Round {
  readonly #context: Context;
  readonly #entry: Entry;
  readonly #record: StoredRecord;
  readonly #id: RoundId;
  readonly #plan: RoundPlan;
  readonly #controller = new AbortController();
  readonly #attempts: AttemptRecord[] = [];
  #awaitsHeaders = false;

  constructor(context: Context, entry: Entry, id: RoundId, plan: RoundPlan) {
    this.#context = context;
    this.#entry = entry;
    this.#record = entry.record!;
    this.#id = id;
    this.#plan = plan;
  }

  abort(): void {
    this.#controller.abort();
  }

  /** Lets a request in flight finish, and starts no other. */
  stop(): void {
    this.#tell("stop");
  }

  /** Resolves with the last response, once the outcome is stored. */
  async run(body: Uint8Array | undefined): Promise<Response | undefined> {
    const { mirror, limits } = this.#context;
    const outcome = await this.#call(body).catch(() => undefined);
    this.#tell(outcome ? { ended: outcome as RoundStatus } : "refused");
    if (this.#awaitsHeaders && outcome?.stoppedBy === "deadline") {
      mirror.report(new Error('"headers" gave nothing within the deadline'));
    }
    for (const delay of limits.storeAgainAfterMs) {
      if (await this.#store({ end: this.#id }).catch(mirror.report)) return outcome?.response;
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
    await this.#store({ end: this.#id });
    return outcome?.response;
  }

  async #call(body: Uint8Array | undefined): Promise<Outcome> {
    const { link, login } = this.#context;
    const { jobId, owner, request } = this.#record;
    const { deadlineMs, maxAttempts, maxRegenerations, asWrite, carry } = this.#plan;
    const init: ResilientInit = {
      ...request.options,
      ...(asWrite && { effect: "write" }),
      method: request.method,
      headers: request.headers,
      body: (body as BodyInit | undefined) ?? null,
      signal: this.#controller.signal,
      jobId,
      resume: false,
      deadlineMs,
      maxAttempts,
      maxRegenerations,
      // A round's verdict is not the job's.
      onGiveUp: ignore,
      onStatus: (status) => this.#tell({ status: status as RoundStatus }),
      onAttempt: (attempt) => this.#onAttempt(attempt),
    };
    return link.runRound(request.url, init, {
      carry,
      owner: owner ?? undefined,
      headers: login.headers && (({ url }) => this.#askHeaders(url)),
      refresh: login.refresh,
      gate: (kind, checkpoint) => this.#gate(kind, checkpoint),
      onRest: (checkpoint, ms) => this.#onRest(checkpoint, ms),
      onEnd: (last) => this.#tell({ carry: last }),
    });
  }

  #onAttempt(attempt: AttemptRecord): void {
    this.#attempts.push(attempt);
    if (attempt.retryAfterMs) this.#tell({ serverWait: { ms: attempt.retryAfterMs } });
    notify(this.#context.link.options.onAttempt, attempt);
  }

  #onRest(checkpoint: Checkpoint, ms: number): void {
    const { mirror } = this.#context;
    this.#tell({ resting: { checkpoint, ms } });
    this.#store({ rest: this.#id }).catch(mirror.report);
    mirror.onChange();
  }

  async #askHeaders(requestUrl: string): Promise<HeaderMap> {
    const { login, options } = this.#context;
    const { jobId, request } = this.#record;
    this.#tell("preparing");
    this.#awaitsHeaders = true;
    try {
      // The queue's own function is told of the job as it was added, for a look-up too.
      return readHeaders(await login.headers?.({ jobId, url: options.headers ? request.url : requestUrl }));
    } catch (error) {
      this.#fail(error);
      throw error;
    } finally {
      this.#awaitsHeaders = false;
    }
  }

  /** The owner is asked after the credentials and again after the write, as a new login may come during either. */
  async #gate(request: RequestKind, checkpoint: Checkpoint): Promise<boolean> {
    this.#tell("preparing");
    try {
      const gate = { round: this.#id, request, checkpoint, isOwnerPresent: await this.#isOwnerPresent() };
      const { kind } = await this.#store({ gate }, request === "send" ? [this.#lostSend(checkpoint)] : []);
      if (kind !== "open") return false;
      return this.#context.policy.depart(this.#entry.id, this.#id, request, await this.#isOwnerPresent());
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  /** What the history will say of the next send if its sender dies. */
  #lostSend({ carry: { attempts: attempt } }: Checkpoint): AttemptRecord {
    const { jobId, request } = this.#record;
    const [method, url] = [request.method, request.url.split(/[?#]/)[0]!];
    return { jobId, attempt, method, url, result: "doubtful", reason: "network", startedAt: Date.now(), durationMs: 0 };
  }

  async #isOwnerPresent(): Promise<boolean> {
    const { mirror } = this.#context;
    return [await mirror.sense(), mirror.owner].every((owner) => owner === this.#record.owner);
  }

  #fail(error: unknown): void {
    this.#context.mirror.report(error);
    this.#tell("fault");
  }

  #tell(progress: Progress): void {
    if (this.#context.policy.handle(this.#entry.id, this.#id, progress)) this.abort();
  }

  #store(step: Step, more: AttemptRecord[] = []): Promise<Decision> {
    return this.#context.mirror.apply(this.#entry.key, step, [...this.#attempts, ...more]);
  }
}
