interface Globals {
  location?: { origin: string; protocol: string };
  document?: unknown;
  WorkerGlobalScope?: unknown;
  WebSocketPair?: unknown;
  Deno?: { unrefTimer(id: number): void; refTimer(id: number): void };
}

export const host = globalThis as unknown as Globals;

/** A longer timer fires at once. */
export const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

export function isWorkers(): boolean {
  return "WebSocketPair" in host;
}

/** In a browser, the origin of the page or worker. */
export function pageOrigin(): string | undefined {
  return !host.Deno && (host.document ?? host.WorkerGlobalScope) ? host.location?.origin : undefined;
}
