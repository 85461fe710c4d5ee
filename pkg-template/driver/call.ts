import { callerMistake } from "../core/mistake.js";
import type * as Bindings from "../generated/client.js";
import { Alarm } from "./alarm.js";
import type { CallArguments, Opened } from "./arguments.js";
import { pack } from "./request-init.js";
import { blamed, handled, ignore } from "./callbacks.js";
import { Caller } from "./caller.js";
import type { RoundHooks } from "./client-link.js";
import type { Context } from "./context.js";
import { unpackEvents } from "./events.js";
import { Exchange } from "./exchange.js";
import { Feed } from "./feed.js";
import { mapOfLines } from "./headers.js";
import { isNode, isOnline, isWorkers } from "./host.js";
import type { Instance } from "./instance.js";
import { type Letter, Mailbox } from "./mailbox.js";
import { Passing } from "./passing.js";
import type { BodyListener } from "./prepare.js";
import { Queries } from "./queries.js";
import { runRefresh } from "./refresh.js";
import { Source } from "./source.js";
import { Dispatches } from "./undici.js";
import { Observers } from "./observers.js";

type Settle = (value?: unknown) => void;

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
  #passing: { readonly request: number; readonly body: Passing } | undefined;

  constructor(context: Context, instance: Instance, job: Opened, given: CallArguments, hooks?: RoundHooks) {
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
    void this.#mailbox.serve((letter) => this.#take(letter));
  }

  /** The caller has had enough. */
  leave(): void {
    this.#mailbox.postFirst((client) => client.abort(this));
  }

  onParentAbort(): void {
    this.#mailbox.postFirst((client) => client.abortByParent(this));
  }

  send(
    request: number,
    purpose: Bindings.Purpose,
    controller: AbortController,
    { input, init }: Bindings.Packed,
  ): Promise<Bindings.Received> {
    // A browser's own `fetch` refuses any other `this`.
    const { fetch = globalThis.fetch } = this.given.options;
    const dispatches = isNode() ? new Dispatches(typeof input === "string" ? input : input.url) : undefined;
    let response: Promise<Response>;
    try {
      response = dispatches ? dispatches.during(() => fetch(input, init)) : fetch(input, init);
    } catch (error) {
      response = Promise.reject(error);
    }
    return this.track(request, purpose, controller, handled(Promise.resolve(response)), dispatches).received;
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

  pack(parts: Bindings.InitParts, url: string, model: string | undefined, headerLines: string): Bindings.Packed {
    const packed = pack(this.given, parts, url, model);
    packed.init.headers = mapOfLines(headerLines);
    return packed;
  }

  get bodyListener(): BodyListener {
    return {
      onUploaded: (digest) => this.#mailbox.postFirst((client) => client.uploaded(this, digest)),
      onTaken: (bytes) => this.#mailbox.post((client) => client.bodyTaken(this, bytes)),
    };
  }

  /** A request takes the place of earlier ones of its kind. */
  track(
    request: number,
    purpose: Bindings.Purpose,
    controller: AbortController,
    response: Promise<Response>,
    dispatches?: Dispatches,
  ): Exchange {
    for (const [id, earlier] of this.#exchanges) if (earlier.purpose === purpose && !earlier.isSpared) this.#drop(id);
    const isHead = purpose === "send" && this.given.method === "HEAD";
    const about = { dispatches, isHead, observers: this.observers };
    const exchange = new Exchange(purpose, new Source(controller, response, about));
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

  continuation({ request, onto, held }: Bindings.Continuation): void {
    this.#passing = undefined;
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

  pass(request: number, window: number): void {
    if (this.#passing) return;
    const body = new Passing(this.exchange(request), this.#feed);
    const passing = (this.#passing = { request, body });
    body.run(window, (stop) =>
      this.#mailbox.post((client) => {
        if (this.#passing !== passing) return;
        this.#passing = undefined;
        if (stop === "paused") client.passed(this, request, 0, this.backlog, 0);
        else client.bodyStopped(this, request, stop === "ended");
      }),
    );
  }

  deliver(kind: Bindings.ResponseKind, request: number, redirected: boolean, message: string): void {
    const caller = this.reports;
    if (kind === "lost_body") caller.receiveWithoutBody(this.exchange(request).response!);
    else if (kind === "response" || kind === "events")
      caller.receive(this.exchange(request), { kind, redirected }, this.#feed);
    else if (kind === "fallback") caller.receiveAsIs(this.queries.fallback!);
    else if (kind === "poll_result") caller.receiveAsIs(this.queries.pollResult!);
    else if (kind === "mistake") caller.mistake = callerMistake(message);
    caller.deliver(kind);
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

  /** The policy first hears of what has passed to the caller since its last turn. */
  #take(letter: Letter): void {
    const passing = this.#passing;
    const count = passing?.body.takeCount();
    if (count) {
      const { bytes, at } = count;
      this.#take((client) => client.passed(this, passing!.request, bytes, this.backlog, performance.now() - at));
    }
    if (!this.#mailbox.isClosed && !this.#turn(letter)) this.#recover();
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
