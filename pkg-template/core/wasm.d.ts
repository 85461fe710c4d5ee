// scripts/build-js.mjs supplies these. scripts/build-wasm.mjs writes ../generated/ from the Rust source.

declare module "#wasm/client" {
  const load: import("./core.js").Load<typeof import("../generated/client.js")>;
  export default load;
}

declare module "#wasm/queue" {
  const load: import("./core.js").Load<typeof import("../generated/queue.js")>;
  export default load;
}

declare module "#wasm/edge" {
  const load: import("./core.js").Load<typeof import("../generated/edge.js")>;
  export default load;
}

/** In the slim entries, this one module stands in for both the client's and the queue's. */
declare module "#wasm/slim" {
  export const supplied: import("./supplied-wasm.js").SuppliedWasm;
}

/** In a page's core, this module stands in for the client's. It starts from whatever `compile` has been set to give. */
declare module "#wasm/page" {
  export const wasm: { readonly packed: string; compile?: () => import("./core.js").Wasm };
}

/** `toResponse` is in the client's module, but for a page, where it has its own. */
declare module "#wasm/reply" {
  export function withCore<Result>(
    work: (bindings: Pick<typeof import("../generated/client.js"), "reply">) => Result,
  ): Result;
}
