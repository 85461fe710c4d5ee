import { Board } from "../board.js";
import { callerMistake } from "../core/mistake.js";
import { ReplayCache } from "../sdk/replay-cache.js";
import type { CallbackName } from "../types/events.js";
import type { ClientOptions, Endpoint } from "../types/options.js";
import type { Blame } from "./callbacks.js";
import { readHeaders } from "./headers.js";
import { Instance } from "./instance.js";
import { Observers } from "./observers.js";

export function checkIsObject(options: unknown): void {
  if (typeof options !== "object" || !options || Array.isArray(options))
    throw callerMistake("options must be an object");
}

/** What a client, those made from it by `with`, and all of their calls share on the JS side. */
export class Context {
  readonly options: ClientOptions;
  readonly board: Board = new Board((jobId) => this.blame(jobId, "subscribe"));
  readonly replays: ReplayCache = new ReplayCache();
  /** The global `fetch` from before this client could have replaced it. */
  readonly earlierFetch: typeof fetch = globalThis.fetch;
  #endpoints: readonly Endpoint[] | undefined;
  #instance: Instance;
  #hasStartedOver = false;

  constructor(given: ClientOptions) {
    checkIsObject(given);
    const options = { ...given };
    if (typeof options.headers === "object") options.headers = readHeaders(options.headers);
    if (Array.isArray(options.endpoints)) options.endpoints = options.endpoints.map(copyEndpoint);
    if (Array.isArray(options.origins)) options.origins = options.origins.map(String);
    if (Array.isArray(options.observers)) options.observers = [...options.observers];
    this.options = options;
    this.#endpoints = options.endpoints;
    this.#instance = new Instance(options);
  }

  /** Where new calls go. After a trap it is a fresh one, which remembers no job. */
  get instance(): Instance {
    if (this.#instance.isTrapped) {
      this.#instance = new Instance({ ...this.options, endpoints: this.#endpoints });
      this.#hasStartedOver = true;
    }
    return this.#instance;
  }

  /** Whether the job may have been sent by an instance whose memory is lost. */
  mayHaveForgotten(jobId: string | undefined): boolean {
    if (!this.#hasStartedOver || jobId === undefined) return false;
    const state = this.board.store(jobId).getSnapshot()?.state;
    return state !== undefined && state !== "failed" && state !== "cancelled";
  }

  /** For a function of the app's that is called outside any call. */
  blame(jobId: string, callback: CallbackName): Blame | undefined {
    return new Observers(this.options.observers, jobId).blame(callback);
  }

  setWeights(weights: readonly number[]): void {
    this.instance.enter((client) => client.setWeights(weights));
    this.#endpoints = this.#endpoints?.map((endpoint, index) => ({ ...endpoint, weight: weights[index] }));
  }

  setKeys(chosen: number, keys: readonly string[]): void {
    this.instance.enter((client) => client.setKeys(chosen, keys));
    this.#endpoints = this.#endpoints?.map((endpoint, index) =>
      index === chosen ? { ...endpoint, keys: [...keys] } : endpoint,
    );
  }
}

function copyEndpoint(endpoint: Endpoint): Endpoint {
  if (typeof endpoint !== "object" || !endpoint) return endpoint;
  return { ...endpoint, headers: readHeaders(endpoint.headers, "endpoints.headers") };
}
