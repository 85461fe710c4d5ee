import { inflateSync } from "fflate/browser";
import type { Wasm } from "./core.js";
import { compileRefused, fromBase64 } from "./packed.js";

/** For a constructor, which cannot wait for `DecompressionStream`. */
export function compileNow(packed: string): Wasm {
  const wasm = inflateSync(fromBase64(packed)) as Uint8Array<ArrayBuffer>;
  try {
    return { engine: WebAssembly, module: new WebAssembly.Module(wasm) };
  } catch (cause) {
    throw compileRefused(cause);
  }
}
