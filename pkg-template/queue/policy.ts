// The queue's side of the wasm boundary; src/web/queue.rs is the other, and src/policy/queue says what each call means.

import load from "#wasm/queue";
import { freeWhenCollected, lazyCore } from "../core/shared-core.js";
import type { QueuePolicy } from "../generated/queue.js";

export type Policy = Omit<QueuePolicy, "free">;

const sharedCore = /* @__PURE__ */ lazyCore(load);

/** One queue's policy, each of whose methods enters the core that made it. */
export function createPolicy(options: object, clientCredentialNames: unknown): Policy {
  const core = sharedCore();
  const inner = core.enter((bindings) => new bindings.QueuePolicy(options, clientCredentialNames));
  const policy = new Proxy(inner, {
    get:
      (_, method: keyof Policy) =>
      (...args: unknown[]) =>
        core.enter(() => Reflect.apply(inner[method], inner, args)),
  });
  freeWhenCollected(policy, inner);
  return policy;
}
