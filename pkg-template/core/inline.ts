/** How far the unpacker's output lies from its input. */
const SPACE = 1 << 18;

interface Unpacker {
  memory: WebAssembly.Memory;
  unpacker(): number;
  unpack(address: number, length: number): void;
}

function fromBase64(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

function instantiate(bytes: Uint8Array<ArrayBuffer>, imports: WebAssembly.Imports): WebAssembly.Exports {
  try {
    return new WebAssembly.Instance(new WebAssembly.Module(bytes), imports).exports;
  } catch (cause) {
    throw new Error(
      "resilient-fetch could not compile WebAssembly. Add 'wasm-unsafe-eval' to the CSP's script-src, or import resilient-fetch/no-wasm.",
      { cause },
    );
  }
}

/** Starts a module of `length` bytes that scripts/pack-wasm.mjs packed, with src/web/unpack.rs. Both are in base64. */
export function instantiateInline(
  unpacker: string,
  packed: string,
  length: number,
  imports: WebAssembly.Imports,
): WebAssembly.Exports {
  const tool = instantiate(fromBase64(unpacker), {}) as unknown as Unpacker;
  const address = tool.unpacker();
  const space = new Uint8Array(tool.memory.buffer, address);
  space.set(fromBase64(packed));
  tool.unpack(address, length);
  return instantiate(space.subarray(SPACE, SPACE + length), imports);
}
