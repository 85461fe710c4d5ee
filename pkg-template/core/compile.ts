import { inflateSync } from "fflate/browser";
import type { Wasm } from "./core.js";

/** For bytes that are known to be sound, so that only the host can have refused them. */
export function compileRefused(cause: unknown): Error {
  return new Error(
    "resilient-fetch could not compile WebAssembly. Add 'wasm-unsafe-eval' to the CSP's script-src, or import resilient-fetch/no-wasm.",
    { cause },
  );
}

/** The wasm is deflated. `DecompressionStream` will not do, since a constructor cannot wait. */
export function inlineWasm(base64: string): Wasm {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const wasm = inflateSync(bytes) as Uint8Array<ArrayBuffer>;
  try {
    return { engine: WebAssembly, module: new WebAssembly.Module(wasm) };
  } catch (cause) {
    throw compileRefused(cause);
  }
}
