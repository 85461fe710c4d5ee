interface Globals {
  location?: { href: string; origin: string };
  document?: { baseURI: string };
  WorkerGlobalScope?: unknown;
  WebSocketPair?: unknown;
  Deno?: { unrefTimer(id: number): void; refTimer(id: number): void };
}

export const host = globalThis as unknown as Globals;

export function isWorkers(): boolean {
  return "WebSocketPair" in host;
}

/** In a browser, the origin of the page or worker. */
export function pageOrigin(): string | undefined {
  return !host.Deno && (host.document ?? host.WorkerGlobalScope) ? host.location?.origin : undefined;
}

export function parseUrl(
  text: string,
  base: string | undefined = host.document?.baseURI ?? host.location?.href,
): URL | undefined {
  try {
    return new URL(text, base);
  } catch {
    // The runtime's error quotes the URL, query string and all.
    return undefined;
  }
}

const pool = new Uint32Array(5 * 64);
let drawn = pool.length;

/** Five random words. They are fetched in bulk, since each request for some costs microseconds. */
export function randomWords(): number[] {
  if (drawn === pool.length) {
    crypto.getRandomValues(pool);
    drawn = 0;
  }
  return [pool[drawn++]!, pool[drawn++]!, pool[drawn++]!, pool[drawn++]!, pool[drawn++]!];
}
