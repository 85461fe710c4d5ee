import type { Core } from "../core/core.js";
import { freeWhenCollected } from "../core/shared-core.js";
import type { Coordinator } from "../generated/edge.js";
import type { BreakerOptions, ClientOptions, Fleet } from "../index.js";
import { decide, edgeCore } from "../server/core.js";
import { checkNamespace, type ObjectNamespace, type ObjectState, post } from "./platform.js";

export interface FleetOptions {
  /** Clients that give the same name share one coordinator and its limits. Default `"default"`. */
  name?: string | undefined;
  /** For all of those clients' calls together. */
  rateLimit?: ClientOptions["rateLimit"];
  /** Per origin. Default `false`. */
  breaker?: boolean | BreakerOptions | undefined;
  /** One isolate's `Retry-After` holds back the others, and all keep to the allowances that headers describe. Default `true`. */
  cooldown?: boolean | undefined;
}

/** The value for a client's `fleet` option. It does no I/O, so it may run at module scope. */
export function fleet(coordinator: ObjectNamespace, options: FleetOptions = {}): Fleet {
  checkNamespace(coordinator, "the coordinator");
  decide((policy) => policy.checkFleetOptions(options));
  const name = options.name ?? "default";
  // JSON has no Infinity, which these options allow.
  const limits = JSON.stringify(options, (_, value: unknown) => (value === Infinity ? Number.MAX_VALUE : value));
  return async (question) => (await post(coordinator, name, `[${limits},${JSON.stringify(question)}]`)).json();
}

const SAVED_PAUSES = "pauses-v1";

/** The Durable Object behind `fleet`. Export it, and bind it as a SQLite class. */
export class FleetCoordinator {
  readonly #state: ObjectState;
  #saved: unknown;
  #live: { core: Core<unknown>; coordinator: Coordinator } | undefined;

  constructor(state: ObjectState, _env?: unknown) {
    this.#state = state;
    void state.blockConcurrencyWhile(async () => (this.#saved = await state.storage.get(SAVED_PAUSES)));
  }

  async fetch(request: Request): Promise<Response> {
    const [limits, question] = (await request.json()) as unknown[];
    const now = Date.now();
    const coordinator = this.#coordinator(now);
    const grant = decide(() => coordinator.ask(limits, question, now));
    const pauses = decide(() => coordinator.takeUnsaved(now));
    if (pauses) await this.#state.storage.put(SAVED_PAUSES, (this.#saved = pauses));
    return Response.json(grant);
  }

  /** After a trap it starts again from the saved pauses, as after an eviction. */
  #coordinator(now: number): Coordinator {
    const core = edgeCore();
    if (this.#live?.core !== core) {
      this.#live = { core, coordinator: core.enter((policy) => new policy.Coordinator(this.#saved, now)) };
      freeWhenCollected(this.#live, this.#live.coordinator);
    }
    return this.#live.coordinator;
  }
}
