// A call's arguments: copied from the caller's objects, and shown to the policy, which checks them.

import { callerMistake } from "../core/mistake.js";
import type { Arguments, Effect, Mode, Round } from "../generated/client.js";
import type { CallOptions, ClientOptions, ResilientInit } from "../types/options.js";
import { type Body, fieldsOf, snapshot } from "./body.js";
import { type HeaderMap, linesOf, linesOfMap, readHeaders } from "./headers.js";
import { host } from "./host.js";
import { isCallOption } from "./instance.js";
import { parentOf } from "./parent.js";

const TAP = Symbol.for("resilient-fetch.tap");
const WAITED = Symbol.for("resilient-fetch.waited");

export type Input = string | URL | Request;

/** What a call starts from. */
export interface Defaults {
  /** The constructor's options, with `layers` over them. */
  readonly options: ClientOptions;
  /** The options of each `client.with`. */
  readonly layers: readonly CallOptions[] | undefined;
}

/** What the caller does with its own objects later changes none of this. */
export interface CallArguments {
  readonly mode: Mode;
  readonly url: string;
  /** A `Request` input, which goes to `fetch` with the fields that only it can carry. */
  readonly request: Request | undefined;
  readonly method: string;
  readonly headers: HeaderMap;
  body: Body | undefined;
  /** For a look at once, before the call starts. */
  readonly givenBody: unknown;
  /** The fields of `init` that are for `fetch`. */
  readonly extras: RequestInit;
  readonly options: ClientOptions;
  readonly layers: Defaults["layers"];
  readonly given: Arguments["given"];
  readonly signal: AbortSignal | undefined;
  readonly parentSignal: AbortSignal | undefined;
  /** How resilient-fetch/react follows a call without replacing its `onStatus`. */
  readonly tap: ClientOptions["onStatus"];
  /** How much of its deadline the call has spent in the shell, waiting for the core. */
  readonly waitedMs: number;
}

export function isRequest(value: unknown): value is Request {
  return typeof (value as Request | undefined)?.clone === "function" && typeof (value as Request).url === "string";
}

export function readArguments(
  mode: Mode,
  input: Input,
  init: ResilientInit | null | undefined,
  defaults: Defaults,
): CallArguments {
  if (isRequest(init)) return readArguments(mode, new Request(input, init), undefined, defaults);
  if (typeof (init ??= {}) !== "object") throw callerMistake("init must be an object");
  const request = isRequest(input) ? input : undefined;
  const { options, extras, given } = sortFields(init, defaults.options);
  const parent = parentOf(options.parent);
  const method = readMethod(`${init.method ?? request?.method ?? "GET"}`);
  const headers = readHeaders(init.headers ?? request?.headers);
  const body = snapshot(init.body, request, method, headers);
  for (const name in extras) checkExtra(name, extras);
  // Any `init` resets these two on a Request.
  if (request?.referrerPolicy) extras["referrerPolicy"] ??= request.referrerPolicy;
  if (request?.referrer === "") extras["referrer"] ??= "";
  return {
    mode,
    url: request ? request.url : `${input}`,
    request,
    method,
    headers,
    body,
    givenBody: mode === "sdk" ? init.body : undefined,
    extras,
    options,
    layers: defaults.layers,
    given,
    signal: readSignal(init.signal === undefined ? request?.signal : init.signal),
    parentSignal: readSignal(parent?.signal),
    tap: (init as Record<symbol, CallArguments["tap"]>)[TAP],
    waitedMs: (init as Record<symbol, number>)[WAITED] ?? 0,
  };
}

export interface Opened {
  readonly key: number;
  readonly jobId: string;
  readonly effect: Effect;
}

/** A call, as the policy reads it. */
export class Description implements Arguments {
  readonly mode: Mode;
  readonly url: string;
  readonly method: string;
  readonly headerLines: string;
  readonly parentHeaderLines: string | undefined;
  readonly layers: Arguments["layers"];
  readonly given: Arguments["given"];
  readonly redirect: Arguments["redirect"];
  readonly bindsRedirects: boolean;
  readonly hasUnreadBody: boolean;
  readonly hasEffect: boolean;
  readonly round: Round | undefined;
  job: Opened | undefined;
  readonly #call: CallArguments;

  constructor(call: CallArguments, round?: Round) {
    const { request, extras, options, body } = (this.#call = call);
    const parent = parentOf(options.parent);
    ({ mode: this.mode, url: this.url, method: this.method, layers: this.layers, given: this.given } = call);
    this.headerLines = linesOfMap(call.headers);
    this.parentHeaderLines = parent && linesOf(parent.headers);
    this.redirect = extras.redirect ?? (request?.redirect === "follow" ? undefined : request?.redirect);
    // Bun's `Request` has no field that says how to connect.
    this.bindsRedirects = !!(extras.integrity || (request && !host.Bun));
    this.hasUnreadBody = body !== undefined && "unread" in body;
    this.hasEffect = options.effect !== undefined;
    this.round = round;
  }

  bodyFields(): string[] | undefined {
    return fieldsOf(this.#call.givenBody);
  }

  effectFor(url: string): unknown {
    const { effect } = this.#call.options;
    return typeof effect === "function" ? effect({ method: this.method, url }) : effect;
  }

  opened(key: number, jobId: string, effect: Effect): void {
    this.job = { key, jobId, effect };
  }
}

interface Fields {
  options: ClientOptions;
  extras: Record<string, unknown>;
  given: Record<string, unknown> | undefined;
}

function sortFields(init: ResilientInit, defaults: ClientOptions): Fields {
  const fields: Fields = { options: defaults, extras: {}, given: undefined };
  for (const name in init) {
    if (name === "method" || name === "headers" || name === "body" || name === "signal") continue;
    const value: unknown = init[name as keyof ResilientInit];
    if (value === undefined) continue;
    fields.given ??= {};
    if (isCallOption(name)) {
      if (fields.options === defaults) fields.options = { ...defaults };
      (fields.options as Record<string, unknown>)[name] = value;
      fields.given[name] = value;
    } else {
      fields.extras[name] = value;
      fields.given[name] = null;
    }
  }
  return fields;
}

function readMethod(spelled: string): string {
  if (/^(get|head|post|put|patch|delete|options)$/i.test(spelled)) return spelled.toUpperCase();
  if (/^(?!(connect|trace|track)$)[\w!#$%&'*+.^`|~-]+$/i.test(spelled)) return spelled;
  throw callerMistake('option "method" is not one that fetch allows');
}

function readSignal(signal: AbortSignal | null | undefined): AbortSignal | undefined {
  if (signal === undefined || signal === null) return undefined;
  if (typeof signal.addEventListener !== "function") throw callerMistake('option "signal" must be an AbortSignal');
  return signal;
}

/** `fetch` rejects a bad field with the same TypeError as a dropped connection, so ask the runtime beforehand. */
function checkExtra(name: string, extras: Record<string, unknown>): void {
  // Its error would not tell whether it was destroyed before the request or under it.
  if (name === "dispatcher" && (extras[name] as { destroyed?: unknown } | null)?.destroyed === true) {
    throw callerMistake('option "dispatcher" is closed');
  }
  try {
    const mode = extras["mode"] === "same-origin" ? "same-origin" : "cors";
    void new Request("http://localhost/", { mode, [name]: extras[name] });
  } catch {
    throw callerMistake(`option "${name}" has a value that fetch does not allow`);
  }
}
