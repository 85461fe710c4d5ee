import type { BreakerOptions, Fleet, RateLimit } from "../index.js";
import { edgeCore } from "./core.js";
import { checkNamespace, type ObjectNamespace, type ObjectState, post } from "./platform.js";

export interface FleetOptions {
  /** Clients that give the same name share one coordinator and its limits. Default `"default"`. */
  name?: string | undefined;
  /** For all of those clients' calls together. */
  rateLimit?: RateLimit | undefined;
  /** Per origin. Default `false`. */
  breaker?: boolean | BreakerOptions | undefined;
  /** One isolate's `Retry-After` holds back the others. Default `true`. */
  cooldown?: boolean | undefined;
}

/** The value for a client's `fleet` option. It does no I/O, so it may run at module scope. */
export function fleet(coordinator: ObjectNamespace, options: FleetOptions = {}): Fleet {
  checkNamespace(coordinator, "the coordinator");
  edgeCore().call("fleet_check", [options]);
  const name = options.name ?? "default";
  // JSON has no Infinity, which these options allow.
  const limits = JSON.stringify(options, (_, value: unknown) => (value === Infinity ? Number.MAX_VALUE : value));
  return async (question) => (await post(coordinator, name, `[${limits},${JSON.stringify(question)}]`)).json();
}

const SAVED_PAUSES = "pauses-v1";

/** Frees an evicted coordinator's wasm memory. Older Workers have no such registry. */
let finalizer: FinalizationRegistry<number> | undefined;

/** The Durable Object behind `fleet`. Export it, and bind it as a SQLite class. */
export class FleetCoordinator {
  readonly #state: ObjectState;
  #handle = 0;

  constructor(state: ObjectState, _env?: unknown) {
    this.#state = state;
    void state.blockConcurrencyWhile(async () => {
      const core = edgeCore();
      [this.#handle] = core.call<[number]>("fleet_new", [await state.storage.get(SAVED_PAUSES)], Date.now());
      finalizer ??=
        globalThis.FinalizationRegistry && new FinalizationRegistry((freed) => core.call("fleet_free", [], freed));
      finalizer?.register(this, this.#handle);
    });
  }

  async fetch(request: Request): Promise<Response> {
    const [limits, question] = (await request.json()) as unknown[];
    const [grant, pauses] = edgeCore().call("fleet_ask", [limits, question], this.#handle, Date.now());
    if (pauses) await this.#state.storage.put(SAVED_PAUSES, pauses);
    return Response.json(grant);
  }
}
