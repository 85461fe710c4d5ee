import { ignore, notify } from "../driver/callbacks.js";
import { type HeaderMap, readHeaders } from "../driver/headers.js";
import type {
  Snapshot,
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
import type { Entry } from "./entries.js";
import type { StoredRecord } from "./record.js";
import { type KeptResponse, toKeep } from "./responses.js";

/** Runs one call of the client's for a stored job, and tells the policy of each step. The job's lock is held throughout. */
export class Round {
  readonly #context: Context;
  readonly #entry: Entry;
  readonly #record: StoredRecord;
  readonly #id: RoundId;
  readonly #plan: RoundPlan;
  readonly #controller = new AbortController();
  readonly #attempts: AttemptRecord[] = [];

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
    const { limits, options, report } = this.#context;
    const outcome = await this.#call(body).catch(() => undefined);
    this.#tell(outcome ? { ended: outcome as RoundStatus } : "refused");
    const toStore = options.keepResponses && outcome?.state === "succeeded" ? outcome.response : undefined;
    const kept = toStore && (await toKeep(this.#context, toStore));
    for (const delay of limits.storeAgainAfterMs) {
      if (await this.#store({ end: this.#id }, [], kept).catch(report)) return outcome?.response;
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
    // The response may be what the store has no room for, and the verdict matters more.
    await this.#store({ end: this.#id });
    return outcome?.response;
  }

  async #call(body: Uint8Array | undefined): Promise<Outcome> {
    const { link, login, options } = this.#context;
    const { jobId, owner, request } = this.#record;
    const { overrides, checkpoint, deadlineIsDefault } = this.#plan;
    const init: ResilientInit = {
      ...request.options,
      ...overrides,
      method: request.method,
      headers: request.headers,
      body: (body as BodyInit | undefined) ?? null,
      signal: this.#controller.signal,
      jobId,
      // A round's verdict is not the job's.
      onGiveUp: ignore,
      onStatus: (status) => this.#tell({ status: status as RoundStatus }),
      onAttempt: (attempt) => this.#onAttempt(attempt),
    };
    return link.runRound(request.url, init, {
      checkpoint,
      deadlineIsDefault,
      polled: this.#record.job.polled,
      owner: owner ?? undefined,
      headers: login.headers && ((asked) => this.#askHeaders(asked)),
      headersAreClients: !options.headers,
      refresh: login.refresh,
      gate: (kind, snapshot) => this.#gate(kind, snapshot),
      onRest: (snapshot, ms) => this.#onRest(snapshot, ms),
      onEnd: (last) => this.#tell({ checkpoint: last }),
    });
  }

  #onAttempt(attempt: AttemptRecord): void {
    this.#attempts.push(attempt);
    this.#tell({ attempt });
    const { link } = this.#context;
    notify(link.options.onAttempt, attempt, link.blame(attempt.jobId, "onAttempt"));
  }

  #onRest(snapshot: Snapshot, ms: number): void {
    const { cache, report } = this.#context;
    this.#tell({ resting: { snapshot, ms } });
    this.#store({ rest: this.#id }).catch(report);
    cache.onChange();
  }

  async #askHeaders(asked: { jobId: string; url: string }): Promise<HeaderMap> {
    const { login, options } = this.#context;
    const { jobId, request } = this.#record;
    this.#tell("askingHeaders");
    try {
      // The queue's own function is told of the job as it was added, for a look-up too.
      return readHeaders(await login.headers?.(options.headers ? { jobId, url: request.url } : asked));
    } catch (error) {
      this.#fail(error);
      throw error;
    } finally {
      this.#tell("gotHeaders");
    }
  }

  /** The owner is asked after the credentials and again after the write, as a new login may come during either. */
  async #gate(request: RequestKind, snapshot: Snapshot): Promise<boolean> {
    const { policy, session } = this.#context;
    const {
      jobId,
      request: { method, url },
    } = this.#record;
    this.#tell("atGate");
    try {
      const gate = { round: this.#id, request, snapshot, isOwnerPresent: await session.isSignedIn() };
      const send = { attempt: snapshot.checkpoint.attempts, jobId, method, url };
      const { kind } = await this.#store({ gate }, request === "send" ? [policy.ifLost(send) as AttemptRecord] : []);
      return kind === "open" && policy.depart(this.#entry.id, this.#id, request, await session.isSignedIn());
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  #fail(error: unknown): void {
    this.#context.report(error);
    this.#tell("fault");
  }

  #tell(progress: Progress): void {
    const { policy, report } = this.#context;
    const reaction = policy.handle(this.#entry.id, this.#id, progress);
    if (reaction === "abort") this.abort();
    if (reaction === "report_late_headers") report(new Error('"headers" gave nothing within the deadline'));
  }

  #store(step: Step, more: AttemptRecord[] = [], kept?: KeptResponse): Promise<Decision> {
    return this.#context.cache.apply(this.#entry.key, step, [...this.#attempts, ...more], kept);
  }
}
