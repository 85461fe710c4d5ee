// First, so that in a bundle the packed wasm does not part code that gzip could match up.
import { clientCore } from "./core/client-core.js";
import { Board } from "./board.js";
import { callerMistake } from "./core/bridge.js";
import { LONGEST_TIMER_MS } from "./driver/alarm.js";
import type { Input } from "./driver/call.js";
import type { Caller } from "./driver/caller.js";
import type { Context } from "./driver/context.js";
import { readPlace } from "./driver/endpoints.js";
import { isWorkers, pageOrigin } from "./driver/host.js";
import { open, queueLink } from "./driver/open.js";
import { OWN_REQUEST } from "./driver/outgoing.js";
import { DEFAULTS, type RoundHooks, RUN_ROUND } from "./driver/protocol.js";
import { QUEUE_LINK } from "./driver/queue-link.js";
import { link } from "./driver/response.js";
import { eventStream } from "./event-stream.js";
import { handOver } from "./sdk.js";
import type { ClientOptions, ResilientInit, SdkOptions } from "./types/options.js";
import type { Stats } from "./types/stats.js";
import type { EventStream, JobStore, Outcome } from "./types/status.js";

/** Frees a client's wasm memory once neither it nor a job of its is reachable. Older Workers have no such registry. */
let finalizer: FinalizationRegistry<number> | undefined;

function createContext(given: ClientOptions): Context {
  if (typeof given !== "object" || !given || Array.isArray(given)) throw callerMistake("options must be an object");
  const core = clientCore();
  const options = { ...given };
  const places = Array.isArray(options.endpoints) ? options.endpoints.map(readPlace) : [];
  const endpoints = places.map(({ origin, headers }) => ({ origin, headerNames: Object.keys(headers) }));
  const [handle] = core.call<[number]>("client_new", [
    options,
    { pageOrigin: pageOrigin(), isWorkers: isWorkers(), endpoints },
  ]);
  const context = { handle, options, places, board: new Board(), runs: isWorkers() ? undefined : new Map() };
  finalizer ??=
    globalThis.FinalizationRegistry && new FinalizationRegistry((freed) => core.call("client_free", [], freed));
  finalizer?.register(context, handle);
  return context;
}

/** `fetch` with one deadline, safe retries and a status that tells the truth. Make one and share it. */
export class ResilientFetch {
  readonly #context: Context;
  /** The global `fetch` from before this client could have replaced it. */
  readonly #earlierFetch = globalThis.fetch;

  /** Touches no timer, randomness or network, so it may run at a Worker's module scope. */
  constructor(options: ClientOptions = {}) {
    this.#context = createContext(options);
    Object.defineProperty(this, DEFAULTS, { value: () => this.#context.options });
    Object.defineProperty(this, QUEUE_LINK, { value: queueLink(this.#context) });
    Object.defineProperty(this, RUN_ROUND, {
      value: (input: Input, init: ResilientInit, hooks: RoundHooks) => this.#outcomeOf("send", input, init, hooks),
    });
  }

  /**
   * As `fetch`: resolves at the headers with the last response, whatever its status. With no response it rejects with
   * `ResilientFetchError`; on abort, with the signal's reason.
   */
  readonly fetch = (input: string | URL | Request, init?: ResilientInit): Promise<Response> =>
    this.#respond("fetch", input, init, (caller) => caller.response ?? Promise.reject(caller.failure()));

  /** Resolves with what is known once the body is read. Rejects only for a caller's mistake, with nothing sent. */
  readonly send = (input: string | URL | Request, init?: ResilientInit): Promise<Outcome> =>
    this.#outcomeOf("send", input, init);

  /** Server-sent events. The loop throws unless the stream arrived whole. A caller's mistake throws at once. */
  readonly stream = (input: string | URL | Request, init?: ResilientInit): EventStream => {
    let stream!: EventStream;
    open(this.#context, "stream", input, init, (caller) => (stream = eventStream(caller)));
    return stream;
  };

  /** Looks an earlier job up without sending it. `absent` gives `unknown`. */
  readonly check = (jobId: string, init?: Omit<ResilientInit, "jobId" | "method" | "body">): Promise<Outcome> => {
    const lookup = init?.lookup ?? this.#context.options.lookup;
    // The template stands in for the request, whose origin is the one that credentials may go to.
    return this.#outcomeOf("check", typeof lookup === "string" ? lookup : "data:,", { ...init, jobId: jobId ?? null });
  };

  /** A job's status as a store, for `useSyncExternalStore` and its kin. */
  readonly job = (jobId: string): JobStore => this.#context.board.store(jobId);

  /** A `fetch` for an SDK whose own retries stay on. The origin still sees one attempt budget. */
  readonly sdkFetch: SdkOptions["fetch"] = (input, init) =>
    this.#respond("sdk", input, init, (caller) => handOver(caller, true));

  /** Spread into an SDK's constructor, to hand all retries and timeouts to this client. */
  readonly sdkOptions: SdkOptions = Object.freeze({
    fetch: (input: Input, init?: RequestInit) => this.#respond("sdk", input, init, (caller) => handOver(caller, false)),
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
  });

  stats(): Stats {
    return clientCore().call<[Stats]>("client_stats", [], this.#context.handle, performance.now(), Date.now())[0];
  }

  /** Moves the split between `endpoints`, for jobs that start from now on. */
  setWeights(weights: readonly number[]): void {
    clientCore().call("client_set_weights", [weights], this.#context.handle);
  }

  /** Replaces the pool of keys of the endpoint with this index. */
  setKeys(endpoint: number, keys: readonly string[]): void {
    clientCore().call("client_set_keys", [endpoint, keys], this.#context.handle);
    this.#context.places[endpoint]!.keys = keys.slice();
  }

  #outcomeOf(
    mode: "send" | "check",
    input: Input,
    init: ResilientInit | undefined,
    hooks?: RoundHooks,
  ): Promise<Outcome> {
    return new Promise((resolve, reject) =>
      open(
        this.#context,
        mode,
        input,
        init,
        (caller) => {
          caller.onDelivered = ({ mistake }) => (mistake ? reject(mistake) : resolve(caller.outcome()));
        },
        hooks,
      ),
    );
  }

  #respond(
    mode: "fetch" | "sdk",
    input: Input,
    init: ResilientInit | undefined,
    finish: (caller: Caller) => Response | Promise<Response>,
  ): Promise<Response> {
    // Another client's attempt, or this one's own: retrying it here would multiply it, or never end.
    if ((init as Record<symbol, unknown> | undefined)?.[OWN_REQUEST]) {
      const { fetch = this.#earlierFetch } = this.#context.options;
      return fetch(input as string, init!);
    }
    return new Promise((resolve, reject) =>
      open(this.#context, mode, input, init, (caller) => {
        caller.onDelivered = ({ answer, mistake }) => {
          if (answer === "lookup") caller.response ??= link(new Response(null, { status: 204 }), caller.outcome);
          if (mistake || caller.abort) reject(mistake ?? caller.failure());
          else resolve(finish(caller));
        };
      }),
    );
  }
}
