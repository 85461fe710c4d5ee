import { inThisContext } from "./async-context.js";
import type { Context } from "./context.js";

/** Keeps the cache up to date with other tabs and the network, for as long as anything needs that. */
export class Watch {
  readonly #context: Context;
  /** An announcement comes in its sender's async context, and is read in that of a call that needs it. */
  readonly #needs = new Set<() => void>();
  #stop: (() => void) | undefined;
  /** The count of announcements when it last stopped listening. */
  #heard: number | undefined;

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
    await session.isSignedIn();
    await cache.catchUp();
  }

  #announced(): number | undefined {
    try {
      return this.#context.cache.peers.announced?.();
    } catch {
      return undefined;
    }
  }

  #listen(): () => void {
    const { cache } = this.#context;
    const onNews = (): void => this.#needs.values().next().value?.();
    // Only browsers have these events.
    const types = typeof globalThis.navigator?.onLine === "boolean" ? ["online", "offline"] : [];
    for (const type of types) globalThis.addEventListener?.(type, onNews);
    const stopListening = cache.peers.listen((key, sender) => {
      if (sender === cache.name) return;
      if (cache.covers(key)) cache.changed.add(key);
      // Another owner's job may mean that another tab has signed in. In one process it is only another user's.
      else if (!this.#context.options.store.peers) return;
      onNews();
    });
    cache.hasMissedNews ||= this.#heard === undefined || this.#heard !== this.#announced();
    return () => {
      this.#heard = this.#announced();
      for (const type of types) globalThis.removeEventListener?.(type, onNews);
      stopListening();
    };
  }
}
