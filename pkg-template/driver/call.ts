import { callerMistake } from "../core/bridge.js";
import { clientCore } from "../core/client-core.js";
import type { ClientOptions, ResilientInit } from "../types/options.js";
import { type Body, snapshot } from "./body.js";
import { appendTo, isAbsolute, type Place } from "./endpoints.js";
import { headerMap, readHeaders } from "./headers.js";
import { host, parseUrl, randomWords } from "./host.js";
import type { Carry, HeaderMap, Mode } from "./protocol.js";

const TAP = Symbol.for("resilient-fetch.tap");

export type Input = string | URL | Request;

/** A call's arguments, checked and copied, so that what the caller does with them later changes nothing. */
export interface Call {
  readonly mode: Mode;
  /** For a call to the endpoints, its URL at the first. */
  readonly url: URL;
  /** What is appended to an endpoint, if the call goes to one. */
  readonly relative: string | undefined;
  /** A `Request` input, which goes to `fetch` with the fields that only it can carry. */
  readonly request: Request | undefined;
  readonly method: string;
  readonly headers: HeaderMap;
  body: Body | undefined;
  /** The fields of `init` that are for `fetch`. */
  readonly extras: RequestInit;
  readonly options: ClientOptions;
  /** Every field of `init` that the policy should check; those that are not options only by name. */
  readonly given: Record<string, unknown>;
  readonly signals: readonly AbortSignal[];
  /** How resilient-fetch/react follows a call without replacing its `onStatus`. */
  readonly tap: ClientOptions["onStatus"];
}

function isRequest(value: unknown): value is Request {
  return typeof (value as Request | undefined)?.clone === "function" && typeof (value as Request).url === "string";
}

export function readCall(
  mode: Mode,
  input: Input,
  init: ResilientInit | null | undefined,
  defaults: ClientOptions,
  places: readonly Place[],
): Call {
  if (isRequest(init)) return readCall(mode, new Request(input, init), undefined, defaults, places);
  if (typeof (init ??= {}) !== "object") throw callerMistake("init must be an object");
  const request = isRequest(input) ? input : undefined;
  const extras: Record<string, unknown> = {};
  const given: Record<string, unknown> = {};
  let options = defaults;
  for (const name in init) {
    const value: unknown = init[name as keyof ResilientInit];
    if (value === undefined || name === "method" || name === "headers" || name === "body" || name === "signal")
      continue;
    if (clientCore().callOptions.has(name)) {
      if (options === defaults) options = { ...defaults };
      given[name] = (options as Record<string, unknown>)[name] = value;
    } else {
      extras[name] = value;
      given[name] = null;
    }
  }
  if (options.parent !== undefined) {
    if (typeof options.parent?.headers?.get !== "function") throw callerMistake('option "parent" must be a Request');
    given["parent"] = {};
  }

  const text = request ? request.url : `${input}`;
  const relative = relativePart(text, mode, places);
  for (const place of relative === undefined ? [] : places) appendTo(place, relative!);
  const url = relative === undefined ? readUrl(text) : appendTo(places[0]!, relative);
  const spelled = `${init.method ?? request?.method ?? "GET"}`;
  const method = /^(get|head|post|put|patch|delete|options)$/i.test(spelled) ? spelled.toUpperCase() : spelled;
  if (!/^(?!(connect|trace|track)$)[\w!#$%&'*+.^`|~-]+$/i.test(method))
    throw callerMistake('option "method" is not one that fetch allows');
  const headers = readHeaders(init.headers ?? request?.headers);
  const body = snapshot(init.body, request, method, headers);
  for (const name in extras) checkExtra(url, name, extras);
  // Any `init` resets these two on a Request.
  if (request?.referrerPolicy) extras["referrerPolicy"] ??= request.referrerPolicy;
  if (request?.referrer === "") extras["referrer"] ??= "";

  const signals: AbortSignal[] = [];
  for (const signal of [init.signal === undefined ? request?.signal : init.signal, options.parent?.signal]) {
    if (signal === undefined || signal === null) continue;
    if (typeof signal.addEventListener !== "function") throw callerMistake('option "signal" must be an AbortSignal');
    signals.push(signal);
  }
  return {
    mode,
    url,
    relative,
    request: relative === undefined ? request : undefined,
    method,
    headers,
    body,
    extras,
    options,
    given,
    signals,
    tap: (init as Record<symbol, Call["tap"]>)[TAP],
  };
}

/** An SDK can only give absolute URLs, so under one a URL inside an endpoint counts as relative to it. */
function relativePart(text: string, mode: Mode, places: readonly Place[]): string | undefined {
  if (!places.length) return undefined;
  if (!isAbsolute(text)) return text;
  const place = mode === "sdk" && places.find(({ base }) => text.startsWith(`${base}/`));
  return place ? text.slice(place.base.length) : undefined;
}

export function readUrl(text: string, base?: string, what = "the URL"): URL {
  const url = parseUrl(text, base);
  if (!url) throw callerMistake(`${what} is not valid, or is relative where there is no page or endpoint`);
  if (url.username || url.password) throw callerMistake(`${what} holds credentials; send them in a header`);
  if (!/^(https?|data|blob|file):$/.test(url.protocol) && !host.location?.href.startsWith(url.protocol)) {
    throw callerMistake(`${what} must start with http:// or https://`);
  }
  return url;
}

/** `fetch` rejects a bad field with the same TypeError as a dropped connection, so ask the runtime beforehand. */
function checkExtra(url: URL, name: string, extras: Record<string, unknown>): void {
  try {
    void new Request(url, { mode: extras["mode"] === "same-origin" ? "same-origin" : "cors", [name]: extras[name] });
  } catch {
    throw callerMistake(`option "${name}" has a value that fetch does not allow`);
  }
}

/** The call as `request` in src/web/events.rs reads it. */
export function describe(call: Call, carry: Carry | undefined): unknown[] {
  const { url, method, options } = call;
  const { effect, scope, parent } = options;
  const queryKey = url.search && (url.searchParams.get("key") ?? url.searchParams.get("api_key"));
  return [
    call.mode,
    method,
    call.relative === undefined ? url.origin : "",
    url.pathname,
    call.headers,
    // Escaped, since the boundary keeps only ASCII apart.
    scope || queryKey ? escape(`${scope}\n${queryKey}`) : "",
    scope !== undefined,
    call.given,
    typeof effect === "function" ? effect({ method, url: url.href }) : effect,
    parent && headerMap(parent.headers),
    (call.extras.redirect ?? call.request?.redirect ?? "follow") === "follow",
    call.body !== undefined && "unread" in call.body,
    randomWords(),
    carry,
  ];
}
