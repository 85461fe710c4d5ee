import type { ClientOptions } from "../types/options.js";
import { OWN_REQUEST } from "./request-init.js";
import { pageOrigin } from "./host.js";

/** Resolves if `origin` gives any answer at all to a request that can change nothing. */
export async function probe(origin: string, options: ClientOptions, signal: AbortSignal): Promise<void> {
  const { fetch = globalThis.fetch } = options;
  const init = { method: "HEAD", credentials: "omit", cache: "no-store", signal, [OWN_REQUEST]: true } as const;
  const ask = async (more: RequestInit): Promise<Response> => fetch(`${origin}/`, { ...init, ...more });
  const direct = (): Promise<Response> => ask({ redirect: "manual" });
  // Only an opaque request needs no CORS, but it must follow redirects, and Cross-Origin-Resource-Policy blocks it.
  await (origin === pageOrigin() ? direct() : ask({ mode: "no-cors" }).catch(direct));
}
