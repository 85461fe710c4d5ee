// The queue's side of the wasm boundary; src/web/queue is the other, and src/policy/queue says what each call means.

import instantiate from "#wasm/queue";
import { connect, type Core } from "../core/bridge.js";
import { randomWords } from "../driver/host.js";
import type { BareStatus, Carry, HeaderMap } from "../driver/protocol.js";
import type { Terms } from "../driver/queue-link.js";
import type { JobState, StoredRecord } from "./record.js";
import type { DrainResult, QueuedStatus } from "./types.js";

export interface RoundPlan {
  readonly order: number;
  readonly deadlineMs: number;
  readonly maxAttempts: number;
  readonly maxRegenerations: number;
  readonly asWrite?: true;
  readonly carry: Carry;
}

export interface Report {
  readonly carry?: Carry;
  readonly absent?: boolean;
  readonly status?: Partial<BareStatus & { stoppedBy: string }>;
  readonly notBefore?: number;
}

export type JobEvent =
  | { kind: "take"; held: boolean; hurried: boolean; leftMs: number | undefined }
  | { kind: "send" | "lookup" | "rest" | "end"; held: boolean; round: RoundPlan; report: Report }
  | { kind: "newest"; order: number }
  | { kind: "retry"; force: boolean }
  | { kind: "cancel" | "dismiss" };

export interface Ruling {
  readonly round?: RoundPlan;
  readonly open?: true;
  readonly pause?: true;
  readonly remove?: true;
  readonly refusal?: [code: string, message: string];
}

export interface Change {
  readonly job: JobState;
  readonly needsBody: boolean;
  readonly holdsSlot: boolean;
}

export type Task = "round" | "hurry" | "chore" | "abort" | "answer";
export type Release = "done" | "locked" | "fault";
export type Unreadable = "corrupt_record" | "newer_record";
type BareQueuedStatus = Omit<QueuedStatus, "jobId" | "message" | "history">;

let loaded: Core | undefined;
const core = (): Core => (loaded ??= connect(instantiate));

/** Older Workers have no such registry. */
let finalizer: FinalizationRegistry<number> | undefined;

export function checkRequest(init: object, headers: HeaderMap, query: HeaderMap): void {
  core().call("request_check", [init, headers, query]);
}

export function faultIn(record: unknown): Unreadable | undefined {
  return core().call<[Unreadable?]>("record_check", [record])[0];
}

export function meet(record: StoredRecord, sameRequest: boolean): "replace" | "same" | "conflict" {
  return core().call<["same"]>("record_meet", [record], +sameRequest)[0];
}

/** One queue's schedule. Jobs are known to it by number. */
export class Policy {
  readonly maxRequestBytes: number;
  readonly #handle: number;

  constructor(options: object) {
    [this.#handle, this.maxRequestBytes] = core().call<[number, number]>("queue_new", [options]);
    finalizer ??=
      globalThis.FinalizationRegistry && new FinalizationRegistry((freed) => core().call("queue_free", [], freed));
    finalizer?.register(this, this.#handle);
  }

  /** Empty if the queue is full. */
  create(terms: Terms, earlier: object, adding: number): [change: Change, version: number] | [] {
    return this.#call("record_new", [terms, earlier], adding);
  }

  apply(job: number, record: StoredRecord, event: JobEvent): [Ruling, Change?] {
    return this.#call("record_apply", [record, event], job, randomWords()[0]!);
  }

  /** Returns whether the round with this order is to be aborted. */
  note(job: number, record: StoredRecord | undefined, roundOrder = NaN): boolean {
    // Escaped, since the boundary keeps only ASCII apart.
    return this.#call<[boolean]>("job_note", [record, record?.slot && escape(record.slot)], job, roundOrder)[0];
  }

  status(record: StoredRecord): BareQueuedStatus {
    return this.#call<[BareQueuedStatus]>("job_status", [record])[0];
  }

  urge(job: number, urged: boolean): void {
    this.#call("job_urge", [], job, +urged);
  }

  rest(job: number, restMs = NaN): void {
    this.#call("job_rest", [], job, restMs);
  }

  release(job: number, release: Release): void {
    this.#call("job_release", [release], job);
  }

  setOnline(online: boolean): void {
    this.#call("queue_set_online", [], +online);
  }

  resume(): void {
    this.#call("queue_resume", []);
  }

  tasks(horizon: number): [job: number, task: Task][] {
    return this.#call("queue_tasks", [], horizon);
  }

  outlook(waitsForLocks: boolean): DrainResult {
    const [{ wakeAt, pending, paused }] = this.#call<[DrainResult]>("queue_outlook", [], +waitsForLocks);
    return { wakeAt, pending, paused };
  }

  #call<Written extends unknown[]>(name: string, values: unknown[], ...numbers: number[]): Written {
    return core().call(name, values, this.#handle, Date.now(), ...numbers);
  }
}
