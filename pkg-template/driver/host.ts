import type { Decoder } from "../generated/client.js";

interface Globals {
  location?: { origin: string; protocol: string };
  document?: unknown;
  WorkerGlobalScope?: unknown;
  WebSocketPair?: unknown;
  Bun?: unknown;
  process?: { versions?: { undici?: string } };
  Deno?: { unrefTimer(id: number): void; refTimer(id: number): void };
}

export const host = globalThis as unknown as Globals;

/** A longer timer fires at once. */
export const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

export function isWorkers(): boolean {
  return "WebSocketPair" in host;
}

export function isNode(): boolean {
  return !!host.process?.versions?.undici && !host.Deno && !host.Bun && !isWorkers();
}

export function isOnline(): boolean {
  return globalThis.navigator?.onLine !== false;
}

export function decoder(): Decoder {
  if (!isNode()) return isWorkers() ? "workers" : host.Deno ? "deno" : host.Bun ? "bun" : "browser";
  const [major = 0, minor = 0] = host.process!.versions!.undici!.split(".").map(Number);
  return major > 7 || (major === 7 && minor >= 11) ? "node" : "node_without_zstd";
}

/** In a browser, the origin of the page or worker. */
export function pageOrigin(): string | undefined {
  return !host.Deno && (host.document ?? host.WorkerGlobalScope) ? host.location?.origin : undefined;
}

/** The platform's own `Response`, under any class that a framework has put in its place, as Hono's Node server does. */
export function platformResponse(given: typeof Response = Response): typeof Response {
  const base: typeof Response = Object.getPrototypeOf(given);
  return base.prototype && "ok" in base.prototype ? platformResponse(base) : given;
}
