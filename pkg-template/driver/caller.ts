import { messageFor } from "../messages/index.js";
import { noteAbort, ResilientFetchError } from "../outcome.js";
import type { AttemptRecord, Outcome, Status } from "../types/status.js";
import type { Call } from "./call.js";
import { notify } from "./callbacks.js";
import { hasBody } from "./exchange.js";
import type { Feed, FeedReader } from "./feed.js";
import type { Answer, BareOutcome, BareStatus } from "./protocol.js";
import { link, streamOf, withBody } from "./response.js";
import { unwatch, watch } from "./signals.js";

/** What a job offers its callers. */
export interface Delivery {
  readonly answer: Answer;
  readonly response?: Response | undefined;
  readonly feed?: Feed;
  readonly mistake?: TypeError | undefined;
}

/** One call's view of a job, which a double click may share with another call. */
export class Caller {
  readonly key: number;
  readonly call: Call;
  /** Tells the job that this caller has had enough. */
  leave!: () => void;
  /** Called once, when there is a response or it is known that there will be none. */
  onDelivered!: (delivery: Delivery) => void;
  /** Called once the job is both delivered and settled. */
  onDone: (() => void) | undefined;
  response: Response | undefined;
  /** For `stream`, in place of a response. */
  events: FeedReader | undefined;
  abort: { readonly reason: unknown } | undefined;

  readonly #jobId: string;
  #reader: FeedReader | undefined;
  #delivered = false;
  #settled = false;
  #gaveUp = false;
  #latest: BareStatus | BareOutcome | undefined;
  #history: readonly AttemptRecord[] = [];
  #outcome: Outcome | undefined;

  constructor(key: number, jobId: string, call: Call) {
    this.key = key;
    this.#jobId = jobId;
    this.call = call;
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
    this.leave();
  };

  listen(): void {
    for (const signal of this.call.signals) {
      if (signal.aborted) this.#onAbort(signal.reason);
      else watch(signal, this.#onAbort);
    }
  }

  /** The job has nothing more for this caller. `detached` says that it goes on for others. */
  release(detached: boolean): void {
    for (const signal of this.call.signals) unwatch(signal, this.#onAbort);
    if (detached || this.abort) this.#reader?.stop();
  }

  publish(bare: BareStatus): Status {
    const status = Object.freeze(this.#worded(bare));
    this.#update(bare);
    notify(this.call.tap, status);
    return status;
  }

  log(history: readonly AttemptRecord[]): void {
    this.#history = history;
    this.#outcome = undefined;
  }

  /** The outcome that `bare` would be, for `fallback` to look at. */
  preview(bare: BareOutcome): Outcome {
    this.#update(bare);
    return this.outcome();
  }

  settle(bare: BareOutcome, gaveUp: boolean): void {
    this.#update(bare);
    this.#settled = true;
    this.#gaveUp = gaveUp;
    this.#finish();
  }

  deliver(delivery: Delivery): void {
    if (this.#delivered) return;
    this.#delivered = true;
    const { answer, response, feed } = delivery;
    if (answer === "events" && this.call.mode === "stream") this.events = this.#reader = feed!.reader(this.failure);
    else if (response && feed && hasBody(response)) {
      const body = feed.contents() ?? streamOf((this.#reader = feed.reader(this.failure)), () => this.leave());
      this.response = withBody(response, body, this.outcome, this.#reader);
    } else if (response) this.response = link(response, this.outcome);
    this.#outcome = undefined;
    this.onDelivered(delivery);
    this.#finish();
  }

  #finish(): void {
    if (!this.#delivered || !this.#settled) return;
    if (this.abort) noteAbort(this.abort.reason, this.outcome());
    if (this.#gaveUp && this.call.options.onGiveUp) notify(this.call.options.onGiveUp, this.outcome());
    this.onDone?.();
  }

  #update(bare: BareStatus): void {
    this.#latest = bare;
    this.#outcome = undefined;
  }

  #worded(bare: BareStatus): Status {
    return Object.assign({ jobId: this.#jobId, message: messageFor(bare, this.call.options) }, bare) as Status;
  }
}
