// For the queue and edge modules, where one instance serves every caller.

import type { Core, Load } from "./core.js";

interface Freeable {
  free(): void;
}

/** Loads at first use, and afresh after a trap. */
export function lazyCore<Bindings>(load: Load<Bindings>): () => Core<Bindings> {
  let core: Core<Bindings> | undefined;
  return () => (core && !core.trapped ? core : (core = load()));
}

let registry: FinalizationRegistry<Freeable> | undefined;

/** Frees a Rust object once `owner` is collected. Older Workers have no way to tell, and keep it. */
export function freeWhenCollected(owner: object, object: Freeable): void {
  if (typeof FinalizationRegistry === "undefined") return;
  (registry ??= new FinalizationRegistry(free)).register(owner, object);
}

function free(object: Freeable): void {
  try {
    object.free();
  } catch {
    // It was freed already, or a trap left it borrowed. A throw from a finalizer would end the process.
  }
}
