// Loads the core once for all clients, and tries again for as long as a call is waiting.

import type { ResilientFetch } from "../client.js";

type CoreModule = typeof import("./core.js");

/** Is called once: when the core has come, or with the reason why it never can. */
type Waiter = (refusal?: Error) => void;

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;

/** The client itself, once it can be made at once. */
export let Core: typeof ResilientFetch | undefined;
/** Why the last try failed. */
export let lastFailure: unknown;

export const waiters: Set<Waiter> = new Set();
/** These wait too, and ask for no more tries. */
export const watchers: Set<() => void> = new Set();

let isLoading = false;
let failures = 0;
let timer: ReturnType<typeof setTimeout> | undefined;

export function provide(client: typeof ResilientFetch): void {
  Core = client;
  // First, so that they miss no status of the calls that now start.
  for (const watcher of watchers) watcher();
  watchers.clear();
  release();
}

function release(refusal?: Error): void {
  for (const waiter of Array.from(waiters)) if (waiters.delete(waiter)) waiter(refusal);
}

export async function load(): Promise<void> {
  if (isLoading || Core) return;
  isLoading = true;
  clearTimeout(timer);
  try {
    const core = await import("./core.js").catch(importAfresh);
    await core.start().then(provide, release);
  } catch (cause) {
    lastFailure = cause;
    if ("ServiceWorkerGlobalScope" in globalThis) {
      release(new Error("A service worker cannot load code later. Import resilient-fetch/eager.", { cause }));
    }
    timer = setTimeout(() => waiters.size && load(), Math.min(FIRST_PAUSE_MS * 2 ** failures++, LONGEST_PAUSE_MS));
  }
  isLoading = false;
}

/** Chromium remembers that a URL failed until the page is reloaded. Only its error says what URL the bundler chose. */
async function importAfresh(error: Error): Promise<CoreModule> {
  const [, failed] = /dynamically imported module: (\S+)/.exec(error.message) ?? [];
  if (!failed) throw error;
  const url = new URL(failed);
  url.searchParams.set("retry", `${failures}`);
  return import(/* @vite-ignore */ /* webpackIgnore: true */ url.href);
}
