import type { Input } from "./driver/arguments.js";
import { OWN_REQUEST } from "./driver/request-init.js";
import type { Call } from "./driver/call.js";
import { CLIENT_LINK, type ClientLink, type RoundHooks } from "./driver/client-link.js";
import { Context } from "./driver/context.js";
import { LONGEST_TIMER_MS } from "./driver/host.js";
import { View } from "./driver/view.js";
import { eventStream } from "./event-stream.js";
import { handOver } from "./sdk/handover.js";
import type { CallOptions, ClientOptions, ResilientInit, RunInit, SdkOptions } from "./types/options.js";
import type { AllowanceStatus, Stats } from "./types/stats.js";
import type { EventStream, JobStore, Outcome } from "./types/status.js";

/** A missing id must be a mistake, not a new one. */
function aboutRun(init: RunInit | undefined): ResilientInit {
  return { ...init, jobId: init?.jobId ?? null!, resumable: true };
}

/** `fetch` with one deadline, safe retries and a status that tells the truth. Make one and share it. */
export class ResilientFetch {
  readonly #view: View;

  /** Touches no timer, randomness or network, so it may run at a Worker's module scope. */
  constructor(options: ClientOptions = {}) {
    const view = (this.#view = options instanceof View ? options : new View(new Context(options)));
    const link: ClientLink = {
      options: view.options,
      preview: (input, init) => view.preview(input, init),
      runRound: (input, init, hooks) => this.#outcomeOf("send", input, init, hooks),
      show: (status) => view.context.board.post(status),
      blame: (jobId, callback) => view.context.blame(jobId, callback),
    };
    Object.defineProperty(this, CLIENT_LINK, { value: link });
  }

  /**
   * As `fetch`: resolves at the headers with the last response, whatever its status. With no response it rejects with
   * `ResilientFetchError`; on abort, with the signal's reason.
   */
  readonly fetch = (input: string | URL | Request, init?: ResilientInit): Promise<Response> =>
    this.#respond("fetch", input, init, ({ reports }) => reports.response ?? Promise.reject(reports.failure()));

  /** Resolves with what is known once the body is read. Rejects only for a caller's mistake, with nothing sent. */
  readonly send = (input: string | URL | Request, init?: ResilientInit): Promise<Outcome> =>
    this.#outcomeOf("send", input, init);

  /** Server-sent events. The loop throws unless the stream arrived whole. A caller's mistake throws at once. */
  readonly stream = (input: string | URL | Request, init?: ResilientInit): EventStream => {
    const call = this.#view.open("stream", input, init);
    const stream = eventStream(call);
    call.start();
    return stream;
  };

  /** The events of a run that a `resumable` route has, from the first, as after a reload or on another device. */
  readonly attach = (input: string | URL, init: RunInit): EventStream =>
    this.stream(input, { ...aboutRun(init), method: "GET", effect: "read" });

  /** Ends the run itself, where an abort only stops listening. The outcome is that of this request. */
  readonly stop = async (input: string | URL, init: RunInit): Promise<Outcome> =>
    this.send(input, { ...aboutRun(init), method: "DELETE", effect: "idempotent" });

  /** Looks an earlier job up without sending it. `absent` gives `unknown`. With `poll.url` it goes on polling. */
  readonly check = (jobId: string, init?: Omit<ResilientInit, "jobId" | "method" | "body">): Promise<Outcome> => {
    const poll = init?.poll ?? this.#view.options.poll;
    const pollUrl = typeof poll === "object" && typeof poll?.url === "string" ? poll.url : undefined;
    const lookup = pollUrl ?? init?.lookup ?? this.#view.options.lookup;
    // The template stands in for the request, whose origin is the one that credentials may go to.
    return this.#outcomeOf("check", typeof lookup === "string" ? lookup : "data:,", { ...init, jobId: jobId ?? null });
  };

  /** A job's status as a store, for `useSyncExternalStore` and its kin. */
  readonly job = (jobId: string): JobStore => this.#view.context.board.store(jobId);

  /** A client with other call defaults, such as a `jobId`, that shares all state with this one. */
  readonly with = (options: CallOptions): ResilientFetch =>
    new ResilientFetch(this.#view.with(options) as ClientOptions);

  /** A `fetch` for an SDK whose own retries stay on. The origin still sees one attempt budget. */
  readonly sdkFetch: SdkOptions["fetch"] = (input, init) => this.#serveSdk(input, init, true);

  /** Spread into an SDK's constructor, to hand all retries and timeouts to this client. */
  readonly sdkOptions: SdkOptions = Object.freeze({
    fetch: (input: Input, init?: RequestInit) => this.#serveSdk(input, init, false),
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
  });

  stats(): Stats {
    return this.#view.context.instance.enter((client) => {
      const allowances: AllowanceStatus[] = [];
      client.listAllowances({
        add: (unit, limit, remaining, origin, path, model) =>
          allowances.push({ origin, path, model, unit, limit, remaining }),
      });
      return { ...client.stats(), allowances };
    });
  }

  /** Moves the split between `endpoints`, for jobs that start from now on. */
  setWeights(weights: readonly number[]): void {
    this.#view.context.setWeights(weights);
  }

  /** Replaces the pool of keys of the endpoint with this index. */
  setKeys(endpoint: number, keys: readonly string[]): void {
    this.#view.context.setKeys(endpoint, keys);
  }

  #outcomeOf(
    mode: "send" | "check",
    input: Input,
    init: ResilientInit | undefined,
    hooks?: RoundHooks,
  ): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const call = this.#view.open(mode, input, init, hooks);
      const caller = call.reports;
      caller.onDelivered = () => (caller.mistake ? reject(caller.mistake) : resolve(caller.outcome()));
      call.start();
    });
  }

  async #serveSdk(input: Input, init: RequestInit | undefined, sdkRetries: boolean): Promise<Response> {
    const { replays } = this.#view.context;
    return (
      replays.find(input, init) ?? this.#respond("sdk", input, init, (call) => handOver(call, sdkRetries, replays))
    );
  }

  #respond(
    mode: "fetch" | "sdk",
    input: Input,
    init: ResilientInit | undefined,
    finish: (call: Call) => Response | Promise<Response>,
  ): Promise<Response> {
    // Another client's attempt, or this one's own: retrying it here would multiply it, or never end.
    if ((init as Record<symbol, unknown> | undefined)?.[OWN_REQUEST]) {
      const { fetch = this.#view.context.earlierFetch } = this.#view.options;
      return fetch(input as string, init!);
    }
    return new Promise((resolve, reject) => {
      const call = this.#view.open(mode, input, init);
      const caller = call.reports;
      caller.onDelivered = (kind) => {
        if (kind === "empty") caller.receiveAsIs(new Response(null, { status: 204 }));
        if (caller.mistake || caller.abort) reject(caller.mistake ?? caller.failure());
        else resolve(finish(call));
      };
      call.start();
    });
  }
}
