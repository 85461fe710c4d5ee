type Listener = (reason: unknown) => void;

const watches = new WeakMap<AbortSignal, { readonly listeners: Set<Listener>; readonly onAbort: () => void }>();

/** Any number of calls put one listener on a signal, and the last to finish takes it off. */
export function watch(signal: AbortSignal, listener: Listener): void {
  if (signal.aborted) return listener(signal.reason);
  const known = watches.get(signal);
  if (known) return void known.listeners.add(listener);
  const listeners = new Set([listener]);
  const onAbort = (): void => listeners.forEach((each) => each(signal.reason));
  watches.set(signal, { listeners, onAbort });
  signal.addEventListener("abort", onAbort);
}

export function unwatch(signal: AbortSignal, listener: Listener): void {
  const known = watches.get(signal);
  if (known?.listeners.delete(listener) && !known.listeners.size) {
    watches.delete(signal);
    signal.removeEventListener("abort", known.onAbort);
  }
}
