// The `ResilientFetch` of a production build for browsers. It copies a call's arguments, waits for the core and passes
// the call on. It makes no request of its own and decides nothing about one.

import { Board } from "../board.js";
import type { ResilientFetch as Client } from "../client.js";
import type { Input } from "../driver/arguments.js";
import { OWN_REQUEST } from "../driver/request-init.js";
import { notify } from "../driver/callbacks.js";
import { CLIENT_LINK, type ClientLink } from "../driver/client-link.js";
import { LONGEST_TIMER_MS } from "../driver/host.js";
import type { CallOptions, ClientOptions, ResilientInit, RunInit, SdkOptions } from "../types/options.js";
import type { Stats } from "../types/stats.js";
import type { EventStream, JobStore, Outcome } from "../types/status.js";
import { copy, copyFields, copyInput } from "./copy.js";
import { deadlineOf } from "./deadline.js";
import { laterStream } from "./later-stream.js";
import { Core, lastFailure, load, waiters, watchers } from "./loading.js";
import { type Cause, Unsent, waitingStatus } from "./unsent.js";

const TAP = Symbol.for("resilient-fetch.tap");
const WAITED = Symbol.for("resilient-fetch.waited");

type Init = ResilientInit & { [TAP]?: ClientOptions["onStatus"]; [WAITED]?: number; [OWN_REQUEST]?: true };

/** One of the client's methods. */
type Method<Result> = (client: Client, input: Input, init: Init | undefined) => Result;

/** What a method implies about its job, beside its options. */
interface About {
  /** For `check`, whose input is this id. */
  readonly jobId?: string;
  /** It asks after a job that may have run, so not sending it settles nothing. */
  readonly isAboutEarlierJob?: true;
  /** Ends the wait, as the caller's own signal does. */
  readonly left?: AbortSignal;
}

const EARLIER: About = { isAboutEarlierJob: true };

/** What `with` gives the constructor. */
class Derived {
  constructor(
    readonly base: ResilientFetch,
    readonly layer: CallOptions,
  ) {}
}

export class ResilientFetch implements Omit<Client, "with"> {
  readonly #options: ClientOptions;
  readonly #make: () => Client;
  /** The statuses of calls that have not reached the core. */
  readonly #board: Board;
  /** The global `fetch` from before this client could have replaced it. */
  readonly #earlierFetch: typeof fetch;
  #made: Client | undefined;

  constructor(options: ClientOptions = {}) {
    if (options instanceof Derived) {
      const { base, layer } = options;
      this.#options = merge(base.#options, layer);
      this.#make = () => base.#client!.with(layer);
      [this.#board, this.#earlierFetch] = [base.#board, base.#earlierFetch];
    } else {
      const own = Core ? options : copyOptions(options);
      this.#options = { ...own };
      this.#make = () => new Core!(own);
      [this.#board, this.#earlierFetch] = [new Board(() => undefined), globalThis.fetch];
    }
    if (!this.#client) void load();
  }

  /** `undefined` until the core has come. Then it throws for as long as an option is wrong. */
  get #client(): Client | undefined {
    return (this.#made ??= Core && this.#make());
  }

  /** The queue needs more than the options, and so imports the core itself. */
  get [CLIENT_LINK](): Pick<ClientLink, "options"> {
    return (this.#client as { [CLIENT_LINK]?: ClientLink } | undefined)?.[CLIENT_LINK] ?? { options: this.#options };
  }

  readonly fetch: Client["fetch"] = (input, init) => this.#respond((to, ...call) => to.fetch(...call), input, init);

  readonly send: Client["send"] = (input, init) => this.#settle((to, ...call) => to.send(...call), input, init);

  readonly stream: Client["stream"] = (input, init) => this.#open((to, ...call) => to.stream(...call), input, init);

  readonly attach: Client["attach"] = (input, init) =>
    this.#open((to, url, run) => to.attach(url as string, run as RunInit), input, init, EARLIER);

  readonly stop: Client["stop"] = (input, init) =>
    this.#settle((to, url, run) => to.stop(url as string, run as RunInit), input, init, EARLIER);

  readonly check: Client["check"] = (jobId, init) =>
    this.#settle((to, _, options) => to.check(jobId, options), "", init, { ...EARLIER, jobId });

  readonly sdkFetch: SdkOptions["fetch"] = (input, init) =>
    this.#respond((to, ...call) => to.sdkFetch(...call), input, init);

  readonly sdkOptions: SdkOptions = Object.freeze({
    fetch: (input: Input, init?: RequestInit) =>
      this.#respond((to, ...call) => to.sdkOptions.fetch(...call), input, init),
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
  });

  readonly with = (options: CallOptions): ResilientFetch =>
    new ResilientFetch(new Derived(this, copyOptions(options)) as ClientOptions);

  readonly job = (jobId: string): JobStore => {
    const own = this.#board.store(jobId);
    // A wrong option is for the calls to report.
    const cores = (): JobStore | undefined => notify((id) => this.#client?.job(id), jobId) as JobStore | undefined;
    return {
      getSnapshot: () => cores()?.getSnapshot() ?? own.getSnapshot(),
      subscribe(listener) {
        const ends = [own.subscribe(listener)] as ((() => void) | undefined)[];
        const follow = (): void => void ends.push(cores()?.subscribe(listener));
        if (Core) follow();
        else watchers.add(follow);
        return () => {
          watchers.delete(follow);
          for (const end of ends) end?.();
        };
      },
    };
  };

  stats(): Stats {
    const outcomes = { pending: 0, succeeded: 0, failed: 0, unknown: 0, cancelled: 0 };
    const counts = { calls: 0, attempts: 0, failedAttempts: 0, hedges: 0, hedgesWon: 0, inFlight: 0, waiting: 0 };
    return (
      this.#client?.stats() ?? {
        ...counts,
        outcomes,
        reasons: {},
        lanes: [],
        allowances: [],
        breakers: [],
        endpoints: [],
      }
    );
  }

  setWeights(weights: readonly number[]): void {
    this.#set((client, own) => client.setWeights(own), weights);
  }

  setKeys(endpoint: number, keys: readonly string[]): void {
    this.#set((client, own) => client.setKeys(endpoint, own), keys);
  }

  #set<Setting>(apply: (client: Client, setting: Setting) => void, setting: Setting): void {
    if (this.#client) return apply(this.#client, setting);
    const own = copy(setting);
    watchers.add(() => notify(() => apply(this.#client!, own), own, console.error));
  }

  #respond(method: Method<Promise<Response>>, input: Input, init: Init | undefined): Promise<Response> {
    // Another client's attempt, or this one's own. The core is made too late to know what this client replaced.
    if (init?.[OWN_REQUEST]) return (this.#options.fetch ?? this.#earlierFetch)(input as string, init);
    if (this.#made) return method(this.#made, input, init);
    return this.#wait(method, input, init).then((it) => (it instanceof Unsent ? Promise.reject(it.error) : it));
  }

  #settle(method: Method<Promise<Outcome>>, input: Input, init?: Init, about?: About): Promise<Outcome> {
    if (this.#made) return method(this.#made, input, init);
    return this.#wait(method, input, init, about).then((it) => (it instanceof Unsent ? it.outcome : it));
  }

  #open(method: Method<EventStream>, input: Input, init?: Init, about?: About): EventStream {
    if (Core) return method(this.#client!, input, init);
    const left = new AbortController();
    const opening = this.#wait(method, input, init, { ...about, left: left.signal });
    return laterStream(
      opening.catch((error: Error) => new Unsent({ kind: "mistake", error }, merge(this.#options, init))),
      () => left.abort(),
    );
  }

  /** Rejects for a caller's mistake. */
  #wait<Result>(
    method: Method<Result | Promise<Result>>,
    givenInput: Input,
    givenInit: Init | undefined,
    { jobId, isAboutEarlierJob, left }: About = {},
  ): Promise<Result | Unsent> {
    return new Promise((resolve, reject) => {
      if (this.#client) return resolve(method(this.#client, givenInput, givenInit));
      const began = performance.now();
      const isRequest = givenInit instanceof Request;
      const input = copyInput(isRequest ? new Request(givenInput, givenInit) : givenInput, !!this.#options.endpoints);
      const init: Init = isRequest ? {} : copyOptions(givenInit ?? {});
      const options: ClientOptions = merge(merge(this.#options, init), { jobId });
      const named = options.jobId;
      const own = init.signal === undefined ? (input as Request | undefined)?.signal : init.signal;
      const signals = [own, (options.parent as Request | undefined)?.signal, left];

      const stopWaiting = (): void => {
        waiters.delete(waiter);
        clearTimeout(timer);
        for (const signal of signals) signal?.removeEventListener?.("abort", onAbort);
      };
      const end = (cause: Cause): void => {
        stopWaiting();
        resolve(this.#report(cause, options, init[TAP]));
      };
      const onAbort = (): void => {
        const aborted = signals.find((signal) => signal?.aborted);
        const isInDoubt = isAboutEarlierJob ?? !!options.resume;
        if (aborted) end({ kind: "abort", reason: aborted.reason, isAboutEarlierJob: isInDoubt });
      };
      const waiter = (error?: Error): void => {
        if (error) return end({ kind: "refusal", error });
        stopWaiting();
        Reflect.set(Object(init), WAITED, performance.now() - began);
        const passOn = async (): Promise<Result> => method(this.#client!, input, init);
        passOn().then(resolve, (mistake: Error) => {
          // The core gives no status for a call that it refuses, and the job must not stay `pending`.
          const isRefused = typeof named === "string" && !this.#made?.job(named).getSnapshot();
          if (isRefused) this.#board.post(new Unsent({ kind: "mistake", error: mistake }, options).status);
          reject(mistake);
        });
      };

      const timer = setTimeout(end, deadlineOf(options), { kind: "deadline" });
      for (const signal of signals) signal?.addEventListener?.("abort", onAbort);
      waiters.add(waiter);
      if (typeof named === "string") this.#board.post(waitingStatus(named, options));
      onAbort();
      void load();
    });
  }

  #report(cause: Cause, options: ClientOptions, tap: Init[typeof TAP]): Unsent {
    const unsent = new Unsent(cause, options);
    notify(tap, unsent.status);
    this.#board.post(unsent.status);
    notify(options.onStatus, unsent.status, console.error);
    if (cause.kind === "abort") return unsent;
    const why = cause.kind === "deadline" ? (lastFailure ?? "it is still on its way") : cause.error;
    console.error("resilient-fetch could not load its core:", why);
    notify(options.onGiveUp, unsent.outcome, console.error);
    return unsent;
  }
}

function copyOptions<Options extends object>(given: Options): Options {
  return typeof given === "object" && given && !Array.isArray(given) ? copyFields(given) : given;
}

/** An option that is `undefined` is not given. */
function merge(defaults: ClientOptions, layer: object | undefined): ClientOptions {
  const given = Object.entries(layer ?? {}).filter(([, value]) => value !== undefined);
  return { ...defaults, ...Object.fromEntries(given) };
}
