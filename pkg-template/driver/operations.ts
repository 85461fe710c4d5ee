// The I/O that a job asks for. Each operation resolves with the event that reports it, and never rejects.

import { parseJson } from "../core/bridge.js";
import type { ServerSentEvent } from "../types/status.js";
import { concat } from "./body.js";
import type { Call } from "./call.js";
import { attempt } from "./callbacks.js";
import { type Exchange, hasBody } from "./exchange.js";
import type { Outgoing } from "./outgoing.js";
import { type Event, EventKind, type Head } from "./protocol.js";
import { withBody } from "./response.js";

interface RuntimeError {
  code?: unknown;
  cause?: RuntimeError;
}

async function request(call: Call, exchange: Exchange, { input, init }: Outgoing): Promise<Head> {
  // Called bare, as a browser's own fetch refuses any other `this`.
  const fetch = call.options.fetch ?? globalThis.fetch;
  init.signal = exchange.controller.signal;
  return exchange.accept(await fetch(input, init));
}

export function send(call: Call, exchange: Exchange, outgoing: Outgoing): Promise<Event> {
  return request(call, exchange, outgoing).then(
    (head) => [EventKind.Headers, head],
    (error: RuntimeError | undefined) => [EventKind.NetworkError, error?.cause?.code ?? error?.code],
  );
}

export async function lookUpByUrl(call: Call, exchange: Exchange, outgoing: Outgoing): Promise<Event> {
  return [EventKind.LookedUp, "", await attempt(() => request(call, exchange, outgoing))];
}

export async function lookUpByFunction(call: Call, exchange: Exchange, jobId: string, key: string): Promise<Event> {
  const { lookup } = call.options;
  const event = await attempt<Event | undefined>(async () => {
    if (typeof lookup !== "function") return undefined;
    const { state, response } = await lookup({ jobId, key, signal: exchange.controller.signal });
    // The function may have read the body to find the state.
    const usable = response?.bodyUsed ? withBody(response, null) : response;
    return [EventKind.LookedUp, `${state}` || "?", usable && exchange.accept(usable)];
  });
  return event ?? [EventKind.LookedUp, "", undefined];
}

export async function inspect(call: Call, exchange: Exchange, json: boolean, classify: boolean): Promise<Event> {
  const bytes = concat(exchange.held.map((chunk) => chunk.bytes));
  const response = exchange.response!;
  const ruling = classify
    ? await attempt(async () => {
        const { reason, retry, applied } =
          (await call.options.classify!(withBody(response, hasBody(response) ? bytes : null))) ?? {};
        return { reason, retry, applied };
      })
    : undefined;
  return [EventKind.Inspected, json ? parseJson(bytes) : undefined, ruling];
}

/** Splits what src/policy/stream wrote: each event's type, id and data, each ended by a carriage return. */
export function unpackEvents(packed: string): ServerSentEvent[] {
  const fields = packed.split("\r");
  const events: ServerSentEvent[] = [];
  for (let index = 0; index < fields.length - 1; index += 3) {
    events.push({ type: fields[index] || "message", data: fields[index + 2]!, id: fields[index + 1]! });
  }
  return events;
}
