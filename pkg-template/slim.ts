import { supplied } from "#wasm/slim";
import type { WasmSource } from "./core/supplied-wasm.js";

export * from "./index.js";
export type { WasmSource };

/**
 * Loads `resilient-fetch/client.wasm` for every slim entry. Await it before making a client or a queue.
 * Once it has succeeded, calling it again does nothing. After a failure, it may be tried again.
 */
export function init(source: WasmSource): Promise<void> {
  return supplied.init(source);
}
