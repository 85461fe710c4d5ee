type Listener = (reason: unknown) => void;

const watchers = new WeakMap<AbortSignal, Set<Listener>>();

function onAbort(this: AbortSignal): void {
  for (const listener of Array.from(watchers.get(this) ?? [])) listener(this.reason);
}

/** Any number of calls put one listener on a signal, and the last to finish takes it off. */
export function watch(signal: AbortSignal, listener: Listener): void {
  let listeners = watchers.get(signal);
  if (!listeners) {
    watchers.set(signal, (listeners = new Set()));
    signal.addEventListener("abort", onAbort);
  }
  listeners.add(listener);
}

export function unwatch(signal: AbortSignal, listener: Listener): void {
  const listeners = watchers.get(signal);
  if (listeners?.delete(listener) && !listeners.size) {
    watchers.delete(signal);
    signal.removeEventListener("abort", onAbort);
  }
}
