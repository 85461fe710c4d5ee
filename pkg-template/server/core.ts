import load from "#wasm/edge";
import type { Core } from "../core/core.js";
import { lazyCore } from "../core/shared-core.js";

type Policy = typeof import("../generated/edge.js");

/** Made at first use, so importing costs nothing and cannot fail. */
export const edgeCore: () => Core<Policy> = /* @__PURE__ */ lazyCore(load);

/** Asks src/policy/server. */
export function decide<Decision>(question: (policy: Policy) => Decision): Decision {
  return edgeCore().enter(question);
}
