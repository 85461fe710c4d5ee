/** Compiles bytes that scripts/inline-wasm.mjs packed as ASCII: one character for each common byte, two for the rest. */
export function instantiateInline(
  packed: string,
  table: readonly number[],
  imports: WebAssembly.Imports,
): WebAssembly.Exports {
  const bytes = new Uint8Array(packed.length);
  let length = 0;
  for (let index = 0; index < packed.length;) {
    let code = packed.charCodeAt(index++) - 35;
    if (code < 0) code = (code + 4) * 92 + packed.charCodeAt(index++) - 35;
    bytes[length++] = table[code]!;
  }
  let module: WebAssembly.Module;
  try {
    module = new WebAssembly.Module(bytes.subarray(0, length));
  } catch (cause) {
    throw new Error(
      "resilient-fetch could not compile WebAssembly. Add 'wasm-unsafe-eval' to script-src in the Content-Security-Policy.",
      { cause },
    );
  }
  return new WebAssembly.Instance(module, imports).exports;
}
