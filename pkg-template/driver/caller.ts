import type { Board } from "../board.js";
import type * as Bindings from "../generated/client.js";
import { messageFor } from "../messages/index.js";
import { noteAbort, ResilientFetchError } from "../outcome.js";
import type { ClientOptions } from "../types/options.js";
import type { AttemptRecord, Outcome, Status } from "../types/status.js";
import { notify } from "./callbacks.js";
import type { Exchange } from "./exchange.js";
import type { Feed } from "./feed.js";
import type { Job } from "./job.js";
import { hasBody, link, streamOf, withBody } from "./response.js";
import { unwatch, watch } from "./signals.js";

type Answer = Extract<Bindings.Parcel, { request: unknown }>;

interface Call extends Job {
  leave(): void;
}

/** What the caller is told and given: statuses, a response and an outcome. */
export class Caller implements Bindings.Reports {
  /** Called once, when there is a response or it is known that there will be none. */
  onDelivered!: (kind: Bindings.Parcel["kind"]) => void;
  /** Called once the job is both delivered and settled. */
  onDone: (() => void) | undefined;
  response: Response | undefined;
  /** For `stream`, in place of a response. */
  events: Feed | undefined;
  mistake: TypeError | undefined;
  abort: { readonly reason: unknown } | undefined;

  readonly #call: Call;
  readonly #options: ClientOptions;
  readonly #board: Board;
  /** What the caller may still be reading. */
  #feed: Feed | undefined;
  #isDelivered = false;
  #ending: { readonly gaveUp: boolean } | undefined;
  /** The `onGiveUp` functions that have heard of this job, from any of the calls that share it. */
  #told: Set<unknown> | undefined;
  #latest: Bindings.Status | undefined;
  #history: readonly AttemptRecord[] = [];
  #outcome: Outcome | undefined;

  constructor(call: Call, board: Board) {
    this.#call = call;
    this.#options = call.given.options;
    this.#board = board;
  }

  /** As it stands: `pending` while a stream is arriving. */
  readonly outcome = (): Outcome => {
    if (!this.#outcome) {
      const outcome = { possiblyBilled: 0, ...this.#worded(this.#latest!), history: Object.freeze(this.#history) };
      this.#outcome = Object.freeze(Object.defineProperty(outcome, "response", { value: this.response })) as Outcome;
    }
    return this.#outcome;
  };

  /** What to throw when there is no response, or the body is not whole. */
  readonly failure = (): unknown => (this.abort ? this.abort.reason : new ResilientFetchError(this.outcome()));

  readonly #onAbort = (reason: unknown): void => {
    this.abort ??= { reason };
    this.#call.leave();
  };

  listen(): void {
    for (const signal of this.#call.given.signals) {
      if (signal.aborted) this.#onAbort(signal.reason);
      else watch(signal, this.#onAbort);
    }
  }

  join(leader: Caller): void {
    this.#told = leader.#told ??= new Set();
  }

  publish(bare: Bindings.Status, onBoard: boolean): void {
    const status = Object.freeze(this.#worded(bare));
    this.#update(bare);
    notify(this.#call.given.tap, status);
    if (onBoard) this.#board.post(status);
    notify(this.#options.onStatus, status);
  }

  log(record: Bindings.AttemptRecord, isOwn: boolean): void {
    this.#history = [...this.#history, Object.freeze(record)];
    this.#outcome = undefined;
    if (isOwn) notify(this.#options.onAttempt, record);
  }

  rest(checkpoint: Bindings.Checkpoint, restMs: number): void {
    this.#call.hooks?.onRest?.(checkpoint, restMs);
  }

  breakerChanged(change: Bindings.BreakerStatus): void {
    notify(this.#options.onBreaker, change);
  }

  /** The outcome that `bare` would be, for `fallback` to look at. */
  preview(bare: Bindings.Outcome): Outcome {
    this.#update(bare);
    return this.outcome();
  }

  settle(bare: Bindings.Outcome, carry: Bindings.Carry | undefined, gaveUp: boolean): void {
    this.#update(bare);
    this.#ending = { gaveUp };
    if (carry) this.#call.hooks?.onEnd?.(carry);
    this.#finish();
  }

  receive({ response, isBorrowed }: Exchange, { kind, redirected }: Answer, feed: Feed): void {
    if (kind === "events" && this.#call.given.mode === "stream") this.events = this.#feed = feed;
    else if (response && hasBody(response)) {
      const body = feed.takeWhole() ?? streamOf((this.#feed = feed), () => this.#call.leave());
      this.response = withBody(response, body, { outcome: this.outcome, feed: this.#feed, redirected });
    } else if (response && (isBorrowed || redirected)) {
      this.response = withBody(response, null, { outcome: this.outcome, redirected });
    } else if (response) this.receiveAsIs(response);
  }

  receiveAsIs(response: Response): void {
    this.response = link(response, this.outcome);
    this.#outcome = undefined;
  }

  deliver(kind: Bindings.Parcel["kind"]): void {
    if (this.#isDelivered) return;
    this.#isDelivered = true;
    this.#outcome = undefined;
    this.onDelivered(kind);
    this.#finish();
  }

  close(): void {
    for (const signal of this.#call.given.signals) unwatch(signal, this.#onAbort);
    if (this.abort) this.#feed?.stop();
  }

  /** Ends the call after a broken turn. If the core could not even say how the job ended, a write may have left. */
  breakDown(): void {
    if (!this.#ending) {
      const isHarmless = this.#call.effect === "read" || this.#call.effect === "generate";
      const verdict = isHarmless
        ? ({ state: "failed", next: "try_later" } as const)
        : ({ state: "unknown", next: "check_status" } as const);
      const status = { ...verdict, reason: "network", attempts: this.#latest?.attempts ?? 0 } as const;
      const carry = { attempts: status.attempts, possiblyBilled: 0, doubtful: !isHarmless };
      this.publish(status, !this.#call.hooks);
      this.settle({ ...status, possiblyBilled: 0, stoppedBy: "not_retryable" }, carry, true);
    }
    this.deliver("nothing");
  }

  #finish(): void {
    if (!this.#isDelivered || !this.#ending) return;
    if (this.abort) noteAbort(this.abort.reason, this.outcome());
    const { onGiveUp } = this.#options;
    if (this.#ending.gaveUp && onGiveUp && !this.#told?.has(onGiveUp)) {
      this.#told?.add(onGiveUp);
      notify(onGiveUp, this.outcome());
    }
    this.onDone?.();
  }

  #update(bare: Bindings.Status): void {
    this.#latest = bare;
    this.#outcome = undefined;
  }

  #worded(bare: Bindings.Status): Status {
    return Object.assign({ jobId: this.#call.jobId, message: messageFor(bare, this.#options) }, bare) as Status;
  }
}
