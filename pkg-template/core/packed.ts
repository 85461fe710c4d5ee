// A wasm module as it travels inside JavaScript: deflated, then in base64.

import type { Wasm } from "./core.js";

/** For bytes that are known to be sound, so that only the host can have refused them. */
export function compileRefused(cause: unknown): Error {
  return new Error(
    "resilient-fetch could not compile WebAssembly. Add 'wasm-unsafe-eval' to the CSP's script-src, or import resilient-fetch/no-wasm.",
    { cause },
  );
}

export function fromBase64(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

export async function compileLater(packed: string): Promise<Wasm> {
  const { readable, writable } = new DecompressionStream("deflate-raw");
  const writer = writable.getWriter();
  const [wasm] = await Promise.all([
    new Response(readable).arrayBuffer(),
    writer.write(fromBase64(packed)),
    writer.close(),
  ]);
  try {
    return { engine: WebAssembly, module: await WebAssembly.compile(wasm) };
  } catch (cause) {
    throw compileRefused(cause);
  }
}
