// The wasm module that clients share, and one client's place in it.

import load from "#wasm/client";
import type { Core } from "../core/core.js";
import { freeWhenCollected } from "../core/shared-core.js";
import type * as Bindings from "../generated/client.js";
import { timers } from "./alarm.js";
import { host, isWorkers, pageOrigin } from "./host.js";

/** Where no client can be freed, a module serves this many, and is collected whole with the last of them. */
const CLIENTS_PER_CORE = typeof FinalizationRegistry === "undefined" ? 2048 : Infinity;

let shared: { readonly core: Core<typeof Bindings>; clients: number } | undefined;
let callOptions: ReadonlySet<string> | undefined;

function sharedCore(): NonNullable<typeof shared> {
  if (!shared || shared.core.trapped || shared.clients >= CLIENTS_PER_CORE) shared = { core: load(timers), clients: 0 };
  return shared;
}

/** For the core's plain functions. */
export function withCore<Result>(work: (bindings: typeof Bindings) => Result): Result {
  return sharedCore().core.enter(work);
}

export function isCallOption(name: string): boolean {
  return (callOptions ??= new Set(withCore((bindings) => bindings.optionNames()))).has(name);
}

/** A `ResilientFetch` of the Rust core's. */
export class Instance {
  readonly #core: Core<typeof Bindings>;
  readonly #client: Bindings.ResilientFetch;

  constructor(options: object) {
    const place = sharedCore();
    const platform = {
      isWorkers: isWorkers(),
      isDeno: !!host.Deno,
      pageOrigin: pageOrigin(),
      pageScheme: host.location?.protocol,
    };
    this.#core = place.core;
    this.#client = place.core.enter((bindings) => new bindings.ResilientFetch(options, platform));
    place.clients++;
    freeWhenCollected(this, this.#client);
  }

  get isTrapped(): boolean {
    return this.#core.trapped;
  }

  enter<Result>(work: (client: Bindings.ResilientFetch) => Result): Result {
    try {
      return this.#core.enter(() => work(this.#client));
    } catch (error) {
      this.#core.enter(() => this.#client.unlock());
      throw error;
    }
  }
}
