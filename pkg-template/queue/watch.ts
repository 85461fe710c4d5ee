import { inThisContext } from "./async-context.js";
import type { Context } from "./context.js";

/** Keeps the cache up to date with other tabs and the network, for as long as anything needs that. */
export class Watch {
  readonly #context: Context;
  /** News comes in its sender's async context, and is read in that of a call that needs it. */
  readonly #needs = new Set<() => void>();
  readonly #changed = new Set<string>();
  #stop: (() => void) | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  get isKept(): boolean {
    return this.#needs.size > 0;
  }

  /** Returns the function that ends this need. */
  keep(): () => void {
    this.#stop ??= this.#listen();
    const need = inThisContext(() => void this.#catchUp().catch(this.#context.report));
    this.#needs.add(need);
    return () => {
      if (!this.#needs.delete(need) || this.isKept) return;
      this.#stop!();
      this.#stop = undefined;
    };
  }

  async #catchUp(): Promise<void> {
    const { cache, session } = this.#context;
    const keys = [...this.#changed];
    this.#changed.clear();
    await session.isSignedIn();
    await Promise.all(keys.map((key) => cache.read(key)));
  }

  #listen(): () => void {
    const { cache } = this.#context;
    const onNews = (): void => this.#needs.values().next().value?.();
    // Only browsers have these events.
    const types = typeof globalThis.navigator?.onLine === "boolean" ? ["online", "offline"] : [];
    for (const type of types) globalThis.addEventListener?.(type, onNews);
    const stopListening = cache.peers.listen((key, sender) => {
      if (sender === cache.name) return;
      if (cache.covers(key)) this.#changed.add(key);
      // Another owner's job may mean that another tab has signed in. In one process it is only another user's.
      else if (!this.#context.options.store.peers) return;
      onNews();
    });
    return () => {
      for (const type of types) globalThis.removeEventListener?.(type, onNews);
      stopListening();
    };
  }
}
