// Lets the glue start a module that wasm2js translated to JavaScript, without the host's `WebAssembly`.

import type { Wasm } from "./core.js";

type Imports = Record<string, Record<string, unknown>>;

export type Translation = (scope: {
  /** What a trap throws. */
  Error: new (message: string) => Error;
  detach(outgrown: ArrayBuffer): void;
}) => (imports: Imports) => object;

class RuntimeError extends Error {
  override name = "RuntimeError";
}

/** The glue renews its views of memory only when their buffer is detached. Node 20 has no `transfer`. */
function detach(outgrown: ArrayBuffer & { transfer?(length: number): ArrayBuffer }): void {
  if (outgrown.transfer) outgrown.transfer(0);
  else structuredClone(outgrown, { transfer: [outgrown] });
}

/** wasm2js passes a 64-bit integer as two halves, where the glue expects a BigInt. */
function joinHalves(imports: Imports, bigintCasts: string[]): void {
  for (const functions of Object.values(imports)) {
    for (const name of bigintCasts) {
      const cast = functions[name] as ((value: bigint) => number) | undefined;
      if (cast) functions[name] = (low: number, high: number) => cast((BigInt(high) << 32n) | BigInt(low >>> 0));
    }
  }
}

export function translatedWasm(translation: Translation, bigintCasts: string[]): Wasm {
  class Module {
    readonly instantiate = translation({ Error: RuntimeError, detach });
  }
  class Instance {
    readonly exports: object;

    constructor(module: Module, imports: Imports) {
      joinHalves(imports, bigintCasts);
      // wasm2js may look in `env` for helpers of its own, which only a 64-bit result would call.
      this.exports = module.instantiate({ env: {}, ...imports });
    }
  }
  return { engine: { Module, Instance }, module: new Module() };
}
