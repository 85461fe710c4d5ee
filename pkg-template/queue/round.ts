import { LONGEST_TIMER_MS } from "../driver/alarm.js";
import { ignore, notify } from "../driver/callbacks.js";
import { readHeaders } from "../driver/headers.js";
import { type Carry, type HeaderMap, type RoundHooks, RUN_ROUND } from "../driver/protocol.js";
import type { ResilientInit } from "../types/options.js";
import type { AttemptRecord, Outcome } from "../types/status.js";
import type { Context } from "./context.js";
import type { Entry } from "./entry.js";
import type { Report, RoundPlan, Ruling } from "./policy.js";
import type { StoredRecord } from "./record.js";

interface RoundRunner {
  [RUN_ROUND](input: string, init: ResilientInit, hooks: RoundHooks): Promise<Outcome>;
}

/** An outcome that cannot be stored turns into doubt, so a store that fails is given a few more chances. */
const STORE_AGAIN_AFTER_MS = [50, 250, 1000];

const NOT_BEGUN = { state: "cancelled", stoppedBy: "abort" } as const;
/** The client no longer takes the stored call, as when its endpoints are gone. */
const REFUSED = { state: "failed", reason: "invalid_request", stoppedBy: "not_retryable" } as const;

/** One call of the client's for a stored job, with each step of it stored. The job's lock is held throughout. */
export class Round {
  readonly order: number;
  readonly #context: Context;
  readonly #entry: Entry;
  readonly #record: StoredRecord;
  readonly #plan: RoundPlan;
  readonly #controller = new AbortController();
  readonly #calledOff: Promise<undefined>;
  #callOff!: (nothing: undefined) => void;
  #report: Report = {};
  #attempts: readonly AttemptRecord[] = [];
  /** Those that the round began with, until its first request has used them. */
  #firstHeaders: HeaderMap | undefined;
  #atGate = false;
  #resting = false;
  #stopped = false;
  #aborted = false;

  constructor(context: Context, entry: Entry, plan: RoundPlan) {
    this.#context = context;
    this.#entry = entry;
    this.#record = entry.record!;
    this.#plan = plan;
    this.order = plan.order;
    this.#calledOff = new Promise((resolve) => (this.#callOff = resolve));
  }

  abort(): void {
    this.#aborted = true;
    this.#callOff(undefined);
    // The client would take an abort at the gate for one in flight, so the gate is shut instead.
    if (!this.#atGate) this.#controller.abort();
  }

  /** Lets a request in flight finish, and starts no other. */
  stop(): void {
    this.#stopped = true;
    this.#callOff(undefined);
    if (this.#resting) this.abort();
  }

  /** Resolves with the last response, once the outcome is stored. */
  async run(body: Uint8Array | undefined): Promise<Response | undefined> {
    const { mirror } = this.#context;
    const headers = (this.#firstHeaders = await this.#askHeaders());
    let outcome: Outcome | undefined;
    try {
      outcome = headers && (await this.#call(headers, body));
      this.#update({ status: outcome ?? NOT_BEGUN });
    } catch {
      this.#update({ status: REFUSED });
    }
    const held = await this.#isHeld().catch(() => false);
    for (const delay of STORE_AGAIN_AFTER_MS) {
      if (await this.#store("end", held).catch(mirror.report)) return outcome?.response;
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
    await this.#store("end", held);
    return outcome?.response;
  }

  #call(credentials: HeaderMap, body: Uint8Array | undefined): Promise<Outcome> {
    const { jobId, request } = this.#record;
    const { deadlineMs, maxAttempts, maxRegenerations, asWrite, carry } = this.#plan;
    const init: ResilientInit = {
      ...request.options,
      ...(asWrite && { effect: "write" }),
      method: request.method,
      headers: { ...request.headers, ...credentials },
      body: (body as BodyInit | undefined) ?? null,
      signal: this.#controller.signal,
      jobId,
      resume: false,
      deadlineMs,
      maxAttempts,
      maxRegenerations,
      // A round's verdict is not the job's.
      onGiveUp: ignore,
      onStatus: (status) => this.#update({ status }),
      onAttempt: (attempt) => this.#onAttempt(attempt),
    };
    return (this.#context.options.client as unknown as RoundRunner)[RUN_ROUND](request.url, init, {
      carry,
      gate: (kind) => this.#gate(kind),
      onProgress: (...progress) => this.#onProgress(...progress),
      onCarry: (last) => this.#update({ carry: last }),
    });
  }

  #onAttempt(attempt: AttemptRecord): void {
    this.#attempts = [...this.#attempts.slice(-20), attempt];
    if (attempt.retryAfterMs) this.#update({ notBefore: Date.now() + Math.ceil(attempt.retryAfterMs) });
    notify(this.#context.link.options.onAttempt, attempt);
  }

  #onProgress(carry: Carry, absent: boolean, restMs?: number): void {
    const { policy, mirror } = this.#context;
    this.#update({ carry, absent });
    this.#resting = restMs !== undefined;
    policy.rest(this.#entry.id, restMs);
    if (!this.#resting) return;
    this.#firstHeaders = undefined;
    this.#store("rest", false).catch(mirror.report);
    if (this.#stopped) this.abort();
    mirror.onChange();
  }

  /** The owner is asked after the credentials and again after the write, as a new login may come during either. */
  async #gate(kind: "send" | "lookup"): Promise<HeaderMap | false> {
    this.#atGate = true;
    try {
      const headers = this.#firstHeaders ?? (await this.#askHeaders());
      this.#firstHeaders = undefined;
      const held = await this.#isHeld();
      if (!headers || this.#aborted) return false;
      const { open } = await this.#store(kind, held, kind === "send" ? [this.#lostSend()] : []);
      return open && !(await this.#isHeld()) && !this.#aborted ? headers : false;
    } catch (error) {
      this.#context.mirror.report(error);
      return false;
    } finally {
      this.#atGate = false;
    }
  }

  /** What the history will say of the next send if its sender dies. */
  #lostSend(): AttemptRecord {
    const { jobId, request } = this.#record;
    const [method, url, attempt] = [request.method, request.url.split(/[?#]/)[0]!, this.#report.carry!.attempts];
    return { jobId, attempt, method, url, result: "doubtful", reason: "network", startedAt: Date.now(), durationMs: 0 };
  }

  /** `undefined` if they do not come. */
  async #askHeaders(): Promise<HeaderMap | undefined> {
    const { options, mirror } = this.#context;
    if (!options.headers) return {};
    let timer: ReturnType<typeof setTimeout> | undefined;
    const late = new Promise<never>((_, reject) => {
      const giveUp = (): void => reject(new Error('"headers" gave nothing within the deadline'));
      timer = setTimeout(giveUp, Math.min(this.#plan.deadlineMs, LONGEST_TIMER_MS));
    });
    try {
      const asked = options.headers({ jobId: this.#record.jobId, url: this.#record.request.url });
      return await Promise.race([Promise.resolve(asked).then(readHeaders), late, this.#calledOff]);
    } catch (error) {
      mirror.report(error);
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  async #isHeld(): Promise<boolean> {
    const { mirror } = this.#context;
    const owners = [await mirror.sense(), mirror.owner];
    return owners.some((owner) => owner !== this.#record.owner) || !mirror.online || this.#stopped;
  }

  #update(news: Report): void {
    this.#report = { ...this.#report, ...news };
  }

  #store(kind: "send" | "lookup" | "rest" | "end", held: boolean, more: AttemptRecord[] = []): Promise<Ruling> {
    const event = { kind, held, round: this.#plan, report: this.#report };
    return this.#context.mirror.apply(this.#entry.key, event, [...this.#attempts, ...more]);
  }
}
