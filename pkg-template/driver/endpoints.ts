import { callerMistake } from "../core/bridge.js";
import type { Endpoint } from "../types/options.js";
import { readHeaders } from "./headers.js";
import { parseUrl } from "./host.js";
import type { HeaderMap } from "./protocol.js";

/** An endpoint's URL and secrets. The policy knows it only by index and origin. */
export interface Place {
  /** With no trailing slash. */
  readonly base: string;
  readonly origin: string;
  readonly headers: HeaderMap;
  keys: readonly string[];
}

export function readPlace(endpoint: Endpoint): Place {
  const url = typeof endpoint?.baseUrl === "string" ? parseUrl(endpoint.baseUrl) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    throw callerMistake('option "endpoints.baseUrl" must be an http(s) URL with no credentials, query or fragment');
  }
  const headers = readHeaders(endpoint.headers, "endpoints.headers");
  const keys = Array.isArray(endpoint.keys) ? endpoint.keys.slice() : [];
  return { base: url.href.replace(/\/$/, ""), origin: url.origin, headers, keys };
}

export function isAbsolute(input: string): boolean {
  return /^\s*[a-z][a-z\d+.-]*:/i.test(input);
}

/** Appends `input` to a base URL. One that climbs out of it would take the endpoint's credentials along. */
export function appendTo({ base }: Place, input: string): URL {
  const url = parseUrl(`${base}${/^($|[?#])/.test(input) ? "" : "/"}${input.replace(/^[/\\]+/, "")}`);
  const encodedClimb = /(\/|%2f|%5c)(\.|%2e){2}(%2f|%5c|;|\/|$)/i;
  if (!url || !`${url.origin}${url.pathname}/`.startsWith(`${base}/`) || encodedClimb.test(url.pathname)) {
    throw callerMistake("the URL leaves its endpoint's baseUrl");
  }
  return url;
}
