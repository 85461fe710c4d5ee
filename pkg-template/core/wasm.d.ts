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
