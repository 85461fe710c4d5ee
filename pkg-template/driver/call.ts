import { callerMistake } from "../core/mistake.js";
import type * as Bindings from "../generated/client.js";
import { Alarm } from "./alarm.js";
import type { CallArguments } from "./arguments.js";
import { pack } from "./baggage.js";
import { blamed, handled, ignore } from "./callbacks.js";
import { Caller } from "./caller.js";
import type { RoundHooks } from "./client-link.js";
import type { Context } from "./context.js";
import { unpackEvents } from "./events.js";
import { Exchange } from "./exchange.js";
import { Feed } from "./feed.js";
import { isNode, isOnline, isWorkers } from "./host.js";
import type { Instance } from "./instance.js";
import { type Letter, Mailbox } from "./mailbox.js";
import type { BodyListener } from "./prepare.js";
import { Queries } from "./queries.js";
import { runRefresh } from "./refresh.js";
import { Source } from "./source.js";
import { Dispatches } from "./undici.js";
import { Observers } from "./observers.js";

type Settle = (value?: unknown) => void;

const dispatches = new WeakMap<Promise<Response>, Dispatches>();
const liveCalls = new WeakMap<Instance, Map<number, Call>>();

/** An instance's calls, by key. On Workers there is no such list: it would pin every abandoned call. */
function liveCallsOf(instance: Instance): Map<number, Call> | undefined {
  if (!liveCalls.has(instance) && !isWorkers()) liveCalls.set(instance, new Map());
  return liveCalls.get(instance);
}

/** Owns a call's JS values, and is lent to Rust for each turn. src/web/client/call.rs declares it. It decides nothing. */
export class Call implements Bindings.Call {
  /** That of the last error event of its stream. */
  errorData: string | undefined;
  readonly key: number;
  readonly jobId: string;
  readonly effect: Bindings.Effect;
  readonly given: CallArguments;
  readonly hooks: RoundHooks | undefined;
  readonly observers: Observers;
  readonly queries: Queries;
  readonly reports: Caller;
  readonly #instance: Instance;
  readonly #live: Map<number, Call> | undefined;
  readonly #mailbox = new Mailbox();
  readonly #alarm = new Alarm((callback) => this.#ring(callback));
  readonly #feed: Feed;
  readonly #exchanges = new Map<Bindings.AttemptId, Exchange>();
  /** How to end each future that Rust awaits. One that never ends is never freed. */
  readonly #futures = new Set<Settle>();

  constructor(context: Context, instance: Instance, job: Bindings.Opened, given: CallArguments, hooks?: RoundHooks) {
    ({ key: this.key, jobId: this.jobId, effect: this.effect } = job);
    this.given = given;
    this.hooks = hooks;
    this.observers = new Observers(context.options.observers, job.jobId, given);
    this.#instance = instance;
    this.#live = liveCallsOf(instance);
    this.queries = new Queries(this);
    this.reports = new Caller(this, context.board);
    this.#feed = new Feed(() => this.#onDrained(), this.reports.failure);
  }

  start(): void {
    this.#live?.set(this.key, this);
    this.#mailbox.post((client) => client.start(this));
    this.reports.listen();
    void this.#mailbox.serve((letter) => this.#turn(letter) || this.#recover());
  }

  /** The caller has had enough. */
  leave(): void {
    this.#mailbox.postFirst((client) => client.abort(this));
  }

  onParentAbort(): void {
    this.#mailbox.postFirst((client) => client.abortByParent(this));
  }

  get fetch(): Bindings.Call["fetch"] {
    const { fetch = globalThis.fetch } = this.given.options;
    return (input, init) => {
      const send = (): Promise<Response> => handled(Promise.resolve(fetch(input, init)));
      if (!isNode()) return send();
      const seen = new Dispatches(typeof input === "string" ? input : input.url);
      const response = seen.during(send);
      dispatches.set(response, seen);
      return response;
    };
  }

  get isOnline(): boolean {
    return isOnline();
  }

  get backlog(): number {
    return this.#feed.backlog;
  }

  watch(promise: Promise<unknown>): ReturnType<Bindings.Call["watch"]> {
    const subscribe = (resolve: Settle, reject: Settle): void => {
      const post = (settle: Settle, value: unknown): void =>
        this.#mailbox.post((client) => {
          this.#futures.delete(reject);
          settle(value);
          client.poll(this);
        });
      this.#futures.add(reject);
      promise.then(
        (value) => post(resolve, value),
        (error: unknown) => post(reject, error),
      );
    };
    // oxlint-disable-next-line unicorn/no-thenable -- Rust awaits it.
    return { then: subscribe };
  }

  pack(baggage: Bindings.Baggage, url: string, model: string | undefined): Bindings.Packed {
    return pack(this.given, baggage, url, model);
  }

  get bodyListener(): BodyListener {
    return {
      onUploaded: (digest) => this.#mailbox.postFirst((client) => client.uploaded(this, digest)),
      onTaken: (bytes) => this.#mailbox.post((client) => client.bodyTaken(this, bytes)),
    };
  }

  /** A request takes the place of earlier ones of its kind. */
  track(request: number, errand: Bindings.Errand, controller: AbortController, response: Promise<Response>): Exchange {
    for (const [id, earlier] of this.#exchanges) if (earlier.errand === errand && !earlier.isSpared) this.#drop(id);
    const isHead = errand === "send" && this.given.method === "HEAD";
    const about = { dispatches: dispatches.get(response), isHead, observers: this.observers };
    const exchange = new Exchange(errand, new Source(controller, response, about));
    this.#exchanges.set(request, exchange);
    return exchange;
  }

  exchange(request: number): Exchange {
    return this.#exchanges.get(request)!;
  }

  lend({ request, from, to }: Bindings.Loan): void {
    const [lender, borrower] = [this.#live?.get(from), this.#live?.get(to)];
    if (!lender || !borrower) return;
    const view = lender.exchange(request).lend();
    borrower.#drop(request);
    borrower.#exchanges.set(request, view);
  }

  graft({ request, onto, held }: Bindings.Graft): void {
    this.exchange(onto).goOnWith(this.exchange(request), held);
    this.#exchanges.delete(request);
  }

  join(leader: number): void {
    const other = this.#live?.get(leader);
    if (other) this.reports.join(other.reports);
  }

  wake(key: number): void {
    const other = this.#live?.get(key);
    if (other) other.#mailbox.post((client) => client.tick(other));
  }

  refresh({ ticket, lock }: Bindings.Refresh): void {
    const refresh = (this.hooks?.refresh ?? this.given.options.refresh)!;
    runRefresh(() => blamed(refresh, this.observers.blame("refresh")), lock)
      .then((result) => this.#instance.enter((client) => client.refreshed(ticket, result)))
      .then((waiters) => waiters.forEach((key) => this.wake(key)), ignore);
  }

  noteEvents(request: number, packed: Uint8Array): boolean {
    const { events, hasLast, errorData } = unpackEvents(
      packed,
      this.given.options.isLastEvent,
      this.observers.blame("isLastEvent"),
    );
    if (this.given.mode === "stream") this.exchange(request).holdEvents(events);
    if (errorData) this.errorData = errorData;
    return hasLast;
  }

  release(request: number): void {
    this.#feed.add(this.exchange(request).release());
  }

  deliver(parcel: Bindings.Parcel): void {
    const caller = this.reports;
    if (parcel.kind === "lost_body") caller.receiveWithoutBody(this.exchange(parcel.request).response!);
    else if (parcel.kind === "response" || parcel.kind === "events") {
      caller.receive(this.exchange(parcel.request), parcel, this.#feed);
    } else if (parcel.kind === "fallback") caller.receiveAsIs(this.queries.fallback!);
    else if (parcel.kind === "poll_result") caller.receiveAsIs(this.queries.pollResult!);
    else if (parcel.kind === "mistake") caller.mistake = callerMistake(parcel.message);
    caller.deliver(parcel.kind);
  }

  close(whole: boolean): AbortController[] {
    this.#mailbox.close();
    this.#live?.delete(this.key);
    this.#alarm.clear();
    this.#feed.close(whole);
    this.reports.close();
    for (const reject of this.#futures) reject();
    this.#futures.clear();
    const { body } = this.given;
    // A server may answer in full while it is still reading.
    if (body && "flowing" in body && !whole) body.flowing.stop();
    const controllers = [this.queries.bodyReading, this.queries.probing];
    for (const exchange of this.#exchanges.values()) controllers.push(exchange.abandon());
    return controllers.filter((controller) => controller !== undefined);
  }

  keepProcessAlive(keep: boolean): void {
    this.#alarm.keepProcessAlive(keep || this.#feed.isAwaited);
  }

  /** Says whether it ran to its end. */
  #turn(letter: Letter): boolean {
    try {
      Alarm.during(this.#alarm, () => this.#instance.enter(letter));
      return true;
    } catch (error) {
      this.observers.reportClientError(error);
      return false;
    }
  }

  /** The broken turn may have been about to wake other calls. */
  #recover(): void {
    // The throw may have left one of them borrowed, and then to end it would trap.
    this.#futures.clear();
    if (!this.#turn((client) => client.fault(this))) {
      for (const controller of this.close(false)) controller.abort();
    }
    this.reports.breakDown();
    for (const key of this.#live?.keys() ?? []) this.wake(key);
  }

  #ring(callback: () => void): void {
    this.#mailbox.post(() => {
      try {
        this.#instance.enter(callback);
      } catch {
        // Rust has dropped the timer since, and its callback with it.
      }
    });
    this.#mailbox.post((client) => client.poll(this));
  }

  #onDrained(): void {
    this.#alarm.keepProcessAlive(true);
    for (const exchange of this.#exchanges.values()) if (exchange.isReading) return;
    this.#mailbox.post((client) => client.drained(this));
  }

  #drop(request: number): void {
    this.#exchanges.get(request)?.abandon()?.abort();
    this.#exchanges.delete(request);
  }
}
