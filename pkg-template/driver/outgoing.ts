// The arguments that go to `fetch`, for an attempt and for a look-up.

import { callerMistake } from "../core/bridge.js";
import { clientCore } from "../core/client-core.js";
import { type Call, readUrl } from "./call.js";
import { appendTo, isAbsolute, type Place } from "./endpoints.js";
import { isWorkers, pageOrigin } from "./host.js";
import type { HeaderMap, Route } from "./protocol.js";

/** Marks an `init` that a client made, so that a client installed as the global `fetch` lets it through. */
export const OWN_REQUEST: unique symbol = Symbol.for("resilient-fetch.request");

export interface Outgoing {
  readonly url: URL;
  readonly input: string | Request;
  readonly init: RequestInit & { duplex?: "half"; [OWN_REQUEST]: true };
}

function credentialsIn(headers: HeaderMap, wanted: boolean): HeaderMap {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => clientCore().credentialHeaders.has(name) === wanted),
  );
}

function headersOfPlace(place: Place | undefined, route: Route): HeaderMap | undefined {
  const key = place?.keys[route.keyIndex ?? -1];
  return key === undefined ? place?.headers : { ...place!.headers, authorization: `Bearer ${key.trim()}` };
}

/** With no `numbers`, only the key is sent. */
export function attemptHeaders(call: Call, jobId: string, numbers: number[], key: string | undefined): HeaderMap {
  const headers: HeaderMap = numbers.length
    ? { "x-job-id": jobId, "x-attempt": `${numbers[0]}`, "x-max-attempts": `${numbers[1]}` }
    : {};
  if (numbers[2]! < 2 ** 53) headers["x-deadline-ms"] = `${Math.floor(numbers[2]!) || 1}`;
  if (key) headers[call.options.idempotencyHeader?.toLowerCase() ?? "idempotency-key"] = key;
  return headers;
}

export function attemptRequest(call: Call, place: Place | undefined, route: Route, added: HeaderMap): Outgoing {
  const url = place ? appendTo(place, call.relative!) : call.url;
  const headers = {
    ...(route.withCredentials ? call.headers : credentialsIn(call.headers, false)),
    ...headersOfPlace(place, route),
    ...added,
  };
  const init: Outgoing["init"] = { ...call.extras, method: call.method, headers, [OWN_REQUEST]: true };
  if (route.holdsRedirects) init.redirect ??= "manual";
  if (call.body && "replayable" in call.body) init.body = call.body.replayable;
  else if (call.body && "once" in call.body) {
    if (call.body.once) [init.body, init.duplex] = [call.body.once, "half"];
    // Node keeps a copy of all that it has streamed, in case of a redirect, unless redirects are errors.
    if (!isWorkers() && !pageOrigin() && call.request?.redirect !== "manual") init.redirect ??= "error";
  }
  return { url, input: call.request ?? url.href, init };
}

export function lookupUrl(call: Call, template: string, place: Place | undefined, id: string): URL {
  if (/^\.\.?$/.test(id)) throw callerMistake('option "lookup" cannot put a jobId of only dots into a URL');
  const text = template.replaceAll("{jobId}", encodeURIComponent(id));
  return place && !isAbsolute(text) ? appendTo(place, text) : readUrl(text, call.url.href, 'option "lookup"');
}

export function lookupRequest(
  call: Call,
  template: string,
  place: Place | undefined,
  route: Route,
  id: string,
): Outgoing {
  const url = lookupUrl(call, template, place, id);
  const isOwnOrigin = url.origin === (place ?? call.url).origin;
  // A check has no request of its own, so all of its headers are meant for the look-up.
  const own = call.mode === "check" ? credentialsIn(call.headers, false) : {};
  const credentials = route.withCredentials ? credentialsIn(call.headers, true) : {};
  const headers = isOwnOrigin ? { ...own, ...credentials, ...headersOfPlace(place, route) } : {};
  const { dispatcher, client, proxy, tls } = call.extras as Record<string, unknown>;
  const cookies = isOwnOrigin ? (call.extras.credentials ?? call.request?.credentials) : undefined;
  const transport = isOwnOrigin ? { dispatcher, client, proxy, tls } : { dispatcher, proxy };
  const init = {
    ...transport,
    ...(cookies && { credentials: cookies }),
    headers,
    cache: "no-store",
    redirect: "manual",
    [OWN_REQUEST]: true,
  } as const;
  return { url, input: url.href, init };
}
