// Starts a wasm module under wasm-bindgen's glue. scripts/build-js.mjs supplies both, as `#wasm/<name>`.

import { type TextCodecs, textCodecs } from "./codecs.js";
import { flatten } from "./flatten.js";

/** What gloo-timers calls. */
export interface Timers {
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(id: unknown): void;
}

/** One instance of a module. */
export interface Core<Bindings> {
  readonly bindings: Bindings;
  /** Whether Rust was cut off by a trap, which leaves its state unfit for new work. */
  readonly trapped: boolean;
  /** Runs `work`, which calls Rust. If it throws, the stack that the abandoned frames held is given back. */
  enter<T>(work: (bindings: Bindings) => T): T;
}

/** Makes a new instance each time. */
export type Load<Bindings> = (timers?: Timers) => Core<Bindings>;

/** A compiled module, and the `WebAssembly` (or a stand-in) that can start it. */
export interface Wasm {
  engine: { Module: unknown; Instance: unknown };
  module: object;
}

/** What the glue sees in place of the globals of the same names. */
interface GlueScope extends TextCodecs, Timers {
  WebAssembly: Wasm["engine"];
  flatten: typeof flatten;
  /** Freeing from a finalizer would drop timers outside any request, which throws on Workers. */
  FinalizationRegistry: undefined;
  /** The glue would work out its script's URL, which it does not need and which can throw. */
  document: undefined;
}

export type Glue<Bindings> = (
  scope: GlueScope,
) => Bindings & { initSync(options: { module: object }): { __stack_pointer: { value: number } } };

/** They are looked up at each use, so that fake timers work. */
const globalTimers: Timers = {
  setTimeout: (callback, ms) => setTimeout(callback, ms),
  clearTimeout: (id) => clearTimeout(id as number),
};

/** By name, as there may be no `WebAssembly`. The last two are a full stack: Firefox has its own word for it. */
const TRAPS: unknown[] = ["RuntimeError", "RangeError", "InternalError"];

/** `compile` is called at the first load, so importing costs nothing and cannot fail. */
export function loader<Bindings>(glue: Glue<Bindings>, compile: () => Wasm): Load<Bindings> {
  let wasm: Wasm | undefined;
  return (timers = globalTimers) => start(glue, (wasm ??= compile()), timers);
}

function start<Bindings>(glue: Glue<Bindings>, { engine, module }: Wasm, timers: Timers): Core<Bindings> {
  const { TextDecoder, TextEncoder } = textCodecs();
  const bindings = glue({
    TextDecoder,
    TextEncoder,
    setTimeout: (callback, ms) => timers.setTimeout(callback, ms),
    clearTimeout: (id) => timers.clearTimeout(id),
    WebAssembly: engine,
    flatten,
    FinalizationRegistry: undefined,
    document: undefined,
  });
  const stackPointer = bindings.initSync({ module }).__stack_pointer;
  const core = {
    bindings,
    trapped: false,
    enter<T>(work: (bindings: Bindings) => T): T {
      const onEntry = stackPointer.value;
      try {
        return work(bindings);
      } catch (error) {
        stackPointer.value = onEntry;
        if (TRAPS.includes((error as Error | null | undefined)?.name)) core.trapped = true;
        throw error;
      }
    },
  };
  return core;
}
