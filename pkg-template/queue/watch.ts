import type { Mirror } from "./mirror.js";

/** Keeps the mirror up to date with other tabs and the network, for as long as anything needs that. */
export class Watch {
  readonly #mirror: Mirror;
  #needs = 0;
  #stop: (() => void) | undefined;

  constructor(mirror: Mirror) {
    this.#mirror = mirror;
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
    const mirror = this.#mirror;
    const onNetwork = (): void => void mirror.sense().catch(mirror.report);
    // Only browsers have these events.
    const types = typeof globalThis.navigator?.onLine === "boolean" ? ["online", "offline"] : [];
    for (const type of types) globalThis.addEventListener?.(type, onNetwork);
    const stopListening = mirror.peers.listen((key, sender) => {
      if (sender === mirror.name) return;
      mirror
        .sense()
        .then(() => mirror.read(key))
        .catch(mirror.report);
    });
    return () => {
      for (const type of types) globalThis.removeEventListener?.(type, onNetwork);
      stopListening();
    };
  }
}
