import type { Context } from "./context.js";

/** Keeps the cache up to date with other tabs and the network, for as long as anything needs that. */
export class Watch {
  readonly #context: Context;
  #needs = 0;
  #stop: (() => void) | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Returns the function that ends this need. */
  keep(): () => void {
    this.#stop ??= this.#listen();
    this.#needs++;
    let kept = true;
    return () => {
      if (kept && --this.#needs === 0) {
        this.#stop!();
        this.#stop = undefined;
      }
      kept = false;
    };
  }

  #listen(): () => void {
    const { cache, session, report } = this.#context;
    const onNetwork = (): void => void session.update().catch(report);
    // Only browsers have these events.
    const types = typeof globalThis.navigator?.onLine === "boolean" ? ["online", "offline"] : [];
    for (const type of types) globalThis.addEventListener?.(type, onNetwork);
    const stopListening = cache.peers.listen((key, sender) => {
      if (sender === cache.name) return;
      session
        .update()
        .then(() => cache.read(key))
        .catch(report);
    });
    return () => {
      for (const type of types) globalThis.removeEventListener?.(type, onNetwork);
      stopListening();
    };
  }
}
