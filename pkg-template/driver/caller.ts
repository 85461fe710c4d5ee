import type { Board } from "../board.js";
import type * as Bindings from "../generated/client.js";
import { errorFor, noteAbort } from "../outcome.js";
import type { ClientOptions } from "../types/options.js";
import type { AttemptRecord, Outcome } from "../types/status.js";
import type { Occurrence } from "../types/events.js";
import { streamOf } from "./body-stream.js";
import { ignore, notify } from "./callbacks.js";
import { CALL_WATCHERS, type Watched } from "./call-watchers.js";
import type { Exchange } from "./exchange.js";
import { Feed } from "./feed.js";
import { linesOfMap } from "./headers.js";
import type { Job } from "./job.js";
import { hideLocation } from "./location.js";
import { Shapes } from "./shapes.js";
import { hasBody, link, withBody } from "./response.js";
import { unwatch, watch } from "./signals.js";
import type { Observers } from "./observers.js";
import { type Subject, UnwordedStatus, worded } from "./wording.js";

interface Answer {
  readonly kind: "response" | "events";
  readonly redirected: boolean;
}

interface Held<Value> {
  deref(): Value | undefined;
}

const holdStrongly = <Value>(value: Value): Held<Value> => ({ deref: () => value });

interface Call extends Job {
  leave(): void;
  onParentAbort(): void;
}

/** What the caller is told and given: statuses, a response and an outcome. */
export class Caller extends Shapes implements Bindings.Reports {
  /** Called once, when there is a response or it is known that there will be none. */
  onDelivered!: (kind: Bindings.ResponseKind) => void;
  /** Called once the job is both delivered and settled. */
  onDone: (() => void) | undefined;
  /** For `stream`, in place of a response. */
  events: Feed | undefined;
  mistake: TypeError | undefined;
  abort: { readonly reason: unknown } | undefined;

  readonly #call: Call;
  readonly #options: ClientOptions;
  readonly #board: Board;
  readonly #subject: Subject;
  /** What the caller may still be reading. */
  #feed: Feed | undefined;
  #exchange: Exchange | undefined;
  /** An abort fails a body that has all arrived too. Only one that is in use is worth a listener. */
  #body: "untouched" | "in_use" | "finished" = "untouched";
  #isClosed = false;
  #isDelivered = false;
  #ending: { readonly gaveUp: boolean } | undefined;
  /** The `onGiveUp` functions that have heard of this job, from any of the calls that share it. */
  #told: Set<unknown> | undefined;
  #latest: Bindings.Status | undefined;
  #history: readonly AttemptRecord[] = [];
  #response: Held<Response> | undefined;
  #outcome: Held<Outcome> | undefined;
  #hold: <Value extends object>(value: Value) => Held<Value> = holdStrongly;
  #awaitingEnd: Observers | undefined;

  constructor(call: Call, board: Board) {
    super(call.jobId);
    this.#call = call;
    this.#options = call.given.options;
    this.#board = board;
    const { locale, action, messages } = this.#options;
    this.#subject = { jobId: call.jobId, effect: call.effect, locale, action, messages };
    (globalThis as Watched)[CALL_WATCHERS]?.get(call.jobId)?.push(() => ({ effect: call.effect, ...this.#latest }));
    this.#awaitingEnd = call.observers.isEmpty ? undefined : call.observers;
  }

  /** As it stands: `pending` while a stream is arriving. */
  readonly outcome = (): Outcome => {
    let outcome = this.#outcome?.deref();
    if (!outcome) {
      const fields = {
        possiblyBilled: 0,
        ...worded(this.#latest!, this.#subject),
        history: Object.freeze(this.#history),
      };
      outcome = Object.freeze(
        Object.defineProperty(hideLocation(fields), "response", { value: this.response }),
      ) as Outcome;
      this.#outcome = this.#hold(outcome);
    }
    return outcome;
  };

  get response(): Response | undefined {
    return this.#response?.deref();
  }

  private set response(response: Response) {
    this.#response = this.#hold(response);
  }

  /** What to throw when there is no response, or the body is not whole. */
  readonly failure = (): unknown => (this.abort ? this.abort.reason : errorFor(this.outcome(), this.#exchange?.isCut));

  readonly #onAbort = (reason: unknown): void => {
    this.abort ??= { reason };
    if (!this.#isClosed) return this.#call.leave();
    noteAbort(reason, this.outcome());
    this.#feed?.stop();
  };

  readonly #onParentAbort = (reason: unknown): void =>
    this.#isClosed ? this.#onAbort(reason) : this.#call.onParentAbort();

  readonly #onBodyUse = (): void => {
    if (this.#body !== "untouched" || this.#call.given.mode === "send") return;
    this.#body = "in_use";
    if (this.#isClosed) this.listen();
  };

  readonly #onBodyEnd = (): void => {
    this.#body = "finished";
    if (this.#isClosed) this.#stopListening();
  };

  listen(): void {
    const { signal, parentSignal } = this.#call.given;
    if (signal) watch(signal, this.#onAbort);
    if (parentSignal) watch(parentSignal, this.#onParentAbort);
  }

  takeParentsAbort(): void {
    this.abort ??= { reason: this.#call.given.parentSignal!.reason };
  }

  join(leader: Caller): void {
    this.#told = leader.#told ??= new Set();
  }

  publish(bare: Bindings.Status, onBoard: boolean): void {
    const [latest, { tap }, { onStatus }] = [new UnwordedStatus(bare, this.#subject), this.#call.given, this.#options];
    this.#update(bare);
    if (tap) notify(tap, latest.status);
    if (onBoard) this.#board.postLazily(this.#call.jobId, latest);
    if (onStatus) notify(onStatus, latest.status, this.#call.observers.blame("onStatus"));
  }

  log(record: Bindings.AttemptRecord, isOwn: boolean): void {
    this.#history = [...this.#history, Object.freeze(record)];
    this.#outcome = undefined;
    if (isOwn) notify(this.#options.onAttempt, record, this.#call.observers.blame("onAttempt"));
  }

  progress({ loaded, total }: Bindings.Loaded): void {
    notify(this.#options.onProgress, { loaded, total }, this.#call.observers.blame("onProgress"));
  }

  rest(snapshot: Bindings.Snapshot, restMs: number): void {
    this.#call.hooks?.onRest?.(snapshot, restMs);
  }

  breakerChanged(change: Bindings.BreakerStatus): void {
    notify(this.#options.onBreaker, change, this.#call.observers.blame("onBreaker"));
  }

  observe(observation: Bindings.Observation, record: Bindings.AttemptRecord | undefined): Bindings.HeaderLines {
    return linesOfMap(this.#call.observers.tell({ ...observation, ...record } as Occurrence));
  }

  /** The outcome that `bare` would be, for `fallback` to look at. */
  preview(bare: Bindings.Outcome): Outcome {
    this.#update(bare);
    return this.outcome();
  }

  settle(bare: Bindings.Outcome, checkpoint: Bindings.Checkpoint | undefined, gaveUp: boolean): void {
    this.#update(bare);
    this.#ending = { gaveUp };
    if (checkpoint) this.#call.hooks?.onEnd?.(checkpoint);
    this.#finish();
  }

  receive(exchange: Exchange, { kind, redirected }: Answer, feed: Feed): void {
    const { response, isBorrowed } = (this.#exchange = exchange);
    if (kind === "events" && this.#call.given.mode === "stream") this.events = this.#feed = feed;
    else if (response && hasBody(response)) {
      const body = this.#bodyFrom(feed);
      const ties = { outcome: this.outcome, feed: this.#feed, onUse: this.#feed && this.#onBodyUse, redirected };
      this.response = withBody(response, body, ties);
    } else if (response && (isBorrowed || (redirected && !response.redirected))) {
      this.response = withBody(response, null, { outcome: this.outcome, redirected });
    } else if (response) this.receiveAsIs(response);
  }

  receiveWithoutBody(response: Response): void {
    const feed = new Feed(ignore, this.failure);
    feed.close(false);
    const body = streamOf(feed, { onCancel: ignore, onEnd: ignore });
    this.response = withBody(response, body, { outcome: this.outcome, feed });
  }

  receiveAsIs(response: Response): void {
    this.response = link(response, this.outcome);
    this.#outcome = undefined;
  }

  deliver(kind: Bindings.ResponseKind): void {
    if (this.#isDelivered) return;
    this.#isDelivered = true;
    // All that axios keeps of an exchange is its `Request`.
    const { request } = this.#call.given;
    if (request && !this.mistake) link(request, this.outcome);
    this.#outcome = undefined;
    this.onDelivered(kind);
    // Its promise holds the response.
    this.onDelivered = ignore;
    this.#finish();
  }

  close(): void {
    this.#isClosed = true;
    if (this.#body !== "in_use") this.#stopListening();
    if (this.abort) this.#feed?.stop();
    this.#tellEnd();
  }

  /** Ends the call after a broken turn. If the core could not even say how the job ended, a write may have left. */
  breakDown(): void {
    if (!this.#ending) {
      const isHarmless = this.#call.effect === "read" || this.#call.effect === "generate";
      const verdict = isHarmless
        ? ({ state: "failed", next: "try_later" } as const)
        : ({ state: "unknown", next: "check_status" } as const);
      const status = { ...verdict, reason: "network", attempts: this.#latest?.attempts ?? 0 } as const;
      const checkpoint = { attempts: status.attempts, possiblyBilled: 0, doubtful: !isHarmless };
      this.publish(status, !this.#call.hooks);
      this.settle({ ...status, stoppedBy: "not_retryable" }, checkpoint, true);
    }
    this.deliver("nothing");
  }

  #bodyFrom(feed: Feed): BodyInit {
    const { mode, signal, parentSignal } = this.#call.given;
    const mayBeAborted = mode !== "send" && (signal ?? parentSignal) && !this.abort;
    const whole = mayBeAborted ? undefined : feed.takeWhole();
    return (
      whole ??
      streamOf((this.#feed = feed), {
        onCancel: () => this.#call.leave(),
        onEnd: this.#onBodyEnd,
        onBackedUp: () => this.#holdWeakly(),
      })
    );
  }

  #holdWeakly(): void {
    this.#hold = (value) => new WeakRef(value);
    [this.#response, this.#outcome] = [
      this.response && this.#hold(this.response),
      this.#outcome && this.#hold(this.outcome()),
    ];
  }

  #stopListening(): void {
    const { signal, parentSignal } = this.#call.given;
    if (signal) unwatch(signal, this.#onAbort);
    if (parentSignal) unwatch(parentSignal, this.#onParentAbort);
  }

  #finish(): void {
    if (!this.#isDelivered || !this.#ending) return;
    if (this.abort) noteAbort(this.abort.reason, this.outcome());
    const { onGiveUp } = this.#options;
    if (this.#ending.gaveUp && onGiveUp && !this.#told?.has(onGiveUp)) {
      this.#told?.add(onGiveUp);
      notify(onGiveUp, this.outcome(), this.#call.observers.blame("onGiveUp"));
    }
    this.#tellEnd();
    this.onDone?.();
  }

  /** Where the caller is reading a body, only once that has ended too, as a cut corrects the outcome. */
  #tellEnd(): void {
    const observers = this.#awaitingEnd;
    if (!observers || !this.#isDelivered || !this.#ending) return;
    const { mode } = this.#call.given;
    if (!this.#isClosed && mode !== "send" && mode !== "check") return;
    this.#awaitingEnd = undefined;
    observers.tell({ type: "end", outcome: this.outcome() });
  }

  #update(bare: Bindings.Status): void {
    this.#latest = bare;
    this.#outcome = undefined;
  }
}
