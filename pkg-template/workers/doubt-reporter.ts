// Tells the index object of a `JobLedger`'s keys as they fall into doubt, so that one call can list all scopes.

import { decide } from "../server/core.js";
import { ask, INDEX } from "../server/stores/durable-object.js";
import type { KeyTable } from "./key-table.js";
import { type ObjectNamespace, type ObjectState, wakeBy } from "./platform.js";

/** Where the object keeps the time up to which the index has been told. */
const REPORTED_UNTIL = "reportedUntil";

interface OwnNamespace extends ObjectNamespace {
  idFromString(id: string): unknown;
  jurisdiction(name: string): ObjectNamespace;
}

type IdentifiedState = ObjectState & { id?: { jurisdiction?: string | null; toString(): string }; exports?: object };

export class DoubtReporter {
  readonly #state: ObjectState;
  readonly #env: unknown;
  readonly #keys: KeyTable;

  constructor(state: ObjectState, env: unknown, keys: KeyTable) {
    this.#state = state;
    this.#env = env;
    this.#keys = keys;
  }

  /** Never rejects. It books the alarm for the next lease to end, or for another try. */
  async report(): Promise<void> {
    const [{ storage }, now] = [this.#state, Date.now()];
    let next: number | undefined;
    try {
      const pointers = this.#keys.lapsed(((await storage.get(REPORTED_UNTIL)) as number | undefined) ?? 0, now);
      const namespace = pointers.length > 0 && ownNamespace(this.#state, this.#env);
      if (namespace)
        await ask(namespace, INDEX, { kind: "add", pointers }).then(() => storage.put(REPORTED_UNTIL, now));
      next = this.#keys.nextLapse(now);
    } catch (error) {
      console.error(error);
      next = decide((policy) => policy.nextDrainAfterFault(now));
    }
    if (next !== undefined) await wakeBy(this.#state, next);
  }
}

/** An object is not told which binding is its own, but only that one accepts its id. */
function ownNamespace({ id, exports }: IdentifiedState, env: unknown): ObjectNamespace | undefined {
  // Something that stands in for the platform, as in a unit test.
  if (!id) return undefined;
  for (const binding of [...Object.values(env ?? {}), ...Object.values(exports ?? {})] as OwnNamespace[]) {
    // A service binding seems to have every method, and would make a call of this one.
    if (!Object.prototype.toString.call(binding).includes("DurableObjectNamespace")) continue;
    try {
      binding.idFromString(id.toString());
      return id.jurisdiction ? binding.jurisdiction(id.jurisdiction) : binding;
    } catch {
      continue;
    }
  }
  console.error("resilient-fetch: admin cannot list a key in doubt, as JobLedger has no binding in its own Worker");
  return undefined;
}
