import { callerMistake } from "../core/bridge.js";
import { clientCore } from "../core/client-core.js";
import type { BreakerStatus } from "../types/stats.js";
import type { AttemptRecord } from "../types/status.js";
import { Alarm } from "./alarm.js";
import type { Call } from "./call.js";
import { attempt, notify } from "./callbacks.js";
import type { Caller } from "./caller.js";
import type { Context } from "./context.js";
import { Exchange } from "./exchange.js";
import { Feed } from "./feed.js";
import { Mailbox } from "./mailbox.js";
import * as operations from "./operations.js";
import { attemptHeaders, attemptRequest, lookupRequest, type Outgoing } from "./outgoing.js";
import { prepare, prepareAtOnce } from "./prepare.js";
import { EventKind } from "./protocol.js";
import type { Answer, BareOutcome, BareRecord, BareStatus, Carry, Event, RoundHooks, Route } from "./protocol.js";

type Action = [name: keyof Run, ...details: unknown[]];

/** Carries out one job. Each public method but `start` is an action of the policy's, and decides nothing. */
export class Run {
  readonly #context: Context;
  readonly #key: number;
  readonly #jobId: string;
  readonly #call: Call;
  readonly #hooks: RoundHooks | undefined;
  readonly #mailbox = new Mailbox();
  readonly #alarm = new Alarm(() => this.#onAlarm());
  readonly #feed = new Feed(() => this.#onDrained());
  #callers: Caller[] = [];
  #status: BareStatus | undefined;
  #history: readonly AttemptRecord[] = [];
  #sentTo: { url: URL; endpoint: number | undefined } | undefined;
  #attempt: Exchange | undefined;
  /** A look-up, or the reading of the request's body, while it is under way. */
  #errand: Exchange | undefined;
  #reading = false;
  #sendAtGate = false;
  #dueAt = 0;
  #fallback: Response | undefined;
  #mistake: string | undefined;

  constructor(context: Context, caller: Caller, jobId: string, hooks: RoundHooks | undefined) {
    this.#context = context;
    this.#key = caller.key;
    this.#jobId = jobId;
    this.#call = caller.call;
    this.#hooks = hooks;
    this.#admit(caller);
  }

  start(): void {
    const { handle, runs } = this.#context;
    const core = clientCore();
    runs?.set(this.#key, this);
    this.#mailbox.post([EventKind.Start]);
    this.#callers[0]!.listen();
    void this.#mailbox.serve((event, bytes) => {
      if (bytes) core.write("chunk_space", bytes);
      for (const action of core.call<Action[]>(
        "job_handle",
        [event],
        handle,
        this.#key,
        performance.now(),
        Date.now(),
      )) {
        (this[action[0]] as (...details: unknown[]) => void)(action[1], action[2], action[3]);
      }
    });
  }

  prepare(limit: number, wantsFingerprint: boolean, keyToScope?: string): void {
    const preparation = { limit, wantsFingerprint, keyToScope };
    const prepared = prepareAtOnce(this.#call, preparation);
    if (prepared) return this.#mailbox.post(prepared);
    const { signal } = (this.#errand = new Exchange()).controller;
    this.#mailbox.expect(
      prepare(this.#call, preparation, signal).catch(() => {
        this.#mistake = 'option "body" could not be read, or "scope" has no crypto.subtle here';
        return [EventKind.Mistake];
      }),
    );
  }

  join(leaderKey: number): void {
    const leader = this.#context.runs!.get(leaderKey)!;
    const caller = this.#callers.pop()!;
    this.close(false);
    leader.#admit(caller);
    caller.log(leader.#history);
    if (leader.#status) notify(caller.call.options.onStatus, caller.publish(leader.#status));
    if (caller.abort) caller.leave();
    leader.#mailbox.post([EventKind.Tick]);
  }

  wake(key: number): void {
    const other = this.#context.runs?.get(key);
    if (other) other.#mailbox.post([EventKind.Tick]);
  }

  consult(question: object): void {
    this.#mailbox.expect(
      attempt(() => this.#context.options.fleet!(question)).then((grant) => [EventKind.Granted, grant]),
    );
  }

  send(route: Route, numbers: number[], key?: string): void {
    const headers = attemptHeaders(this.#call, this.#jobId, numbers, key);
    const request = (): Outgoing =>
      attemptRequest(this.#call, this.#context.places[route.endpoint ?? -1], route, headers);
    const outgoing = request();
    const exchange = (this.#attempt = new Exchange());
    this.#errand = undefined;
    this.#sentTo = { url: outgoing.url, endpoint: route.endpoint };
    this.#throughGate("send", () => operations.send(this.#call, exchange, this.#hooks ? request() : outgoing));
  }

  lookUp(route: Route, key: string): void {
    const [call, exchange, { lookup }] = [this.#call, (this.#errand = new Exchange()), this.#call.options];
    const place = this.#context.places[route.endpoint ?? -1];
    this.#throughGate("lookup", () =>
      typeof lookup === "string"
        ? operations.lookUpByUrl(call, exchange, lookupRequest(call, lookup, place, route, key))
        : operations.lookUpByFunction(call, exchange, this.#jobId, key),
    );
  }

  read(withBytes: boolean): void {
    const { epoch } = this.#mailbox;
    const report = (event: Event, bytes?: Uint8Array): void => {
      if (epoch === this.#mailbox.epoch) this.#reading = false;
      this.#mailbox.post(event, epoch, bytes);
    };
    this.#reading = true;
    this.#source!.read().then(
      (bytes) =>
        report(
          bytes ? [EventKind.Chunk, bytes.length, this.#feed.backlog] : [EventKind.BodyEnded],
          withBytes ? bytes : undefined,
        ),
      () => report([EventKind.BodyCut]),
    );
  }

  events(packed: string): void {
    const events = (this.#attempt!.held.at(-1)!.events = operations.unpackEvents(packed));
    const { isLastEvent } = this.#call.options;
    if (!isLastEvent) return;
    const last = events.findIndex((event) => notify(isLastEvent, event));
    if (last < 0) return;
    events.length = last + 1;
    this.#mailbox.post([EventKind.LastEvent], this.#mailbox.epoch);
  }

  release(): void {
    if (this.#source) this.#feed.add(this.#source.held.splice(0));
  }

  inspect(json: boolean, classify: boolean): void {
    this.#mailbox.expect(operations.inspect(this.#call, this.#attempt!, json, classify));
  }

  fallBack(failed: BareOutcome): void {
    const outcome = this.#callers[0]!.preview(failed);
    this.#mailbox.expect(
      attempt(() => this.#context.options.fallback!(outcome)).then((response) => {
        this.#fallback = response;
        return [EventKind.FellBack, typeof response?.clone === "function" && !response.bodyUsed];
      }),
    );
  }

  abandon(): void {
    this.#source?.abandon();
    this.#errand = undefined;
    this.#reading = false;
    this.#mailbox.epoch++;
  }

  publish(bare: BareStatus, shared: boolean): void {
    this.#status = bare;
    for (const caller of this.#callers.slice()) {
      const status = caller.publish(bare);
      if (shared && caller === this.#callers[0]) this.#context.board.post(status);
      notify(caller.call.options.onStatus, status);
    }
  }

  log(bare: BareRecord): void {
    const { url, endpoint } = this.#sentTo!;
    const { origin } = url;
    const where = origin === "null" ? url.protocol : origin + url.pathname;
    const record = Object.freeze(
      Object.assign(
        bare,
        { jobId: this.#jobId, method: this.#call.method, url: where },
        endpoint !== undefined && { endpoint },
      ),
    );
    this.#history = [...this.#history, record];
    for (const caller of this.#callers) caller.log(this.#history);
    // One record for each send, however many calls share it.
    notify(this.#call.options.onAttempt, record);
  }

  progress(carry: Carry, absent: boolean, restMs?: number): void {
    this.#hooks?.onProgress?.(carry, absent, restMs);
  }

  breaker(change: BreakerStatus): void {
    notify(this.#context.options.onBreaker, change);
  }

  settle(bare: BareOutcome, carry: Carry, gaveUp: boolean): void {
    if (this.#hooks) this.#hooks.onCarry?.(carry);
    else if (carry.doubtful) this.#context.board.noteCarry(this.#jobId, carry);
    this.#callers.forEach((caller, index, callers) => {
      const isTold = (earlier: Caller): boolean => earlier.call.options.onGiveUp === caller.call.options.onGiveUp;
      caller.settle(bare, gaveUp && callers.findIndex(isTold) === index);
    });
  }

  deliver(answer: Answer): void {
    const mistake =
      answer === "mistake" ? callerMistake(this.#mistake ?? "the runtime refused one of the headers") : undefined;
    for (const caller of this.#callers) {
      // A cached response can serve many jobs, so each caller gets a copy.
      if (answer === "fallback") caller.deliver({ answer, response: this.#fallback!.clone() });
      else
        caller.deliver({
          answer,
          mistake,
          feed: this.#feed,
          response: answer === "nothing" ? undefined : this.#source?.response,
        });
    }
    this.#feed.seal();
  }

  detach(key: number, pending: BareOutcome): void {
    const caller = this.#callers.find((candidate) => candidate.key === key)!;
    this.#callers = this.#callers.filter((other) => other !== caller);
    caller.settle(pending, false);
    caller.release(true);
    caller.deliver({ answer: "nothing" });
  }

  close(whole: boolean): void {
    this.#mailbox.closed = true;
    this.#context.runs?.delete(this.#key);
    this.#alarm.clear();
    this.#source?.abandon();
    this.#feed.close(whole);
    for (const caller of this.#callers) caller.release(false);
  }

  wakeAt(at: number, background: boolean): void {
    this.#alarm.set((this.#dueAt = at));
    this.#alarm.keepProcessAlive(!background || this.#feed.isAwaited);
  }

  get #source(): Exchange | undefined {
    return this.#errand ?? this.#attempt;
  }

  #admit(caller: Caller): void {
    this.#callers.push(caller);
    caller.leave = () => this.#mailbox.postFirst([EventKind.Abort, caller.key]);
  }

  /** A send that runs out of time at the gate has not left, so it is no cause for doubt. */
  #onAlarm(): void {
    const isLate = this.#sendAtGate && performance.now() + 2 >= this.#dueAt;
    if (isLate) this.#mailbox.epoch++;
    this.#mailbox.post([isLate ? EventKind.Withheld : EventKind.Tick]);
  }

  #onDrained(): void {
    this.#alarm.keepProcessAlive(true);
    if (!this.#reading) this.#mailbox.post([EventKind.Drained]);
  }

  #throughGate(kind: "send" | "lookup", operation: () => Promise<Event>): void {
    const [mailbox, hooks] = [this.#mailbox, this.#hooks];
    const epoch = ++mailbox.epoch;
    if (!hooks?.gate) return mailbox.expect(operation());
    const isWanted = (): boolean => epoch === mailbox.epoch && !mailbox.closed;
    this.#sendAtGate = kind === "send";
    mailbox.expect(
      attempt(() => hooks.gate!(kind)).then((open) => {
        if (!open || !isWanted()) return [EventKind.Withheld];
        this.#sendAtGate = false;
        Object.assign(this.#call.headers, open);
        return operation();
      }),
    );
  }
}
