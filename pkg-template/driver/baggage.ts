// The parts of a request that only JavaScript can hold. `Baggage` in src/policy/outgoing.rs says which of them go.

import type { Baggage } from "../generated/client.js";
import type { CallArguments } from "./arguments.js";
import { isWorkers, pageOrigin } from "./host.js";

/** Marks an `init` that a client made, so that a client installed as the global `fetch` lets it through. */
export const OWN_REQUEST: unique symbol = Symbol.for("resilient-fetch.request");

type Init = RequestInit & { duplex?: "half"; [OWN_REQUEST]: true };

export function initFor(call: CallArguments, baggage: Baggage): Init {
  if (baggage === "connection" || baggage === "proxy") return transportOf(call, baggage);
  const init: Init = { ...call.extras, [OWN_REQUEST]: true };
  const { body, request } = call;
  if (!body || baggage === "fields") return init;
  if ("replayable" in body) init.body = body.replayable;
  else if ("once" in body) {
    const stream = body.once ?? (baggage === "everything" ? undefined : request?.body);
    if (stream) [init.body, init.duplex] = [stream, "half"];
    // Node keeps a copy of all that it has streamed, in case of a redirect, unless redirects are errors.
    if (!isWorkers() && !pageOrigin() && request?.redirect !== "manual") init.redirect ??= "error";
  }
  return init;
}

/** The fields by which Node, Deno and Bun are told how to connect. */
function transportOf(call: CallArguments, baggage: "connection" | "proxy"): Init {
  const { dispatcher, client, proxy, tls } = call.extras as Record<string, unknown>;
  const credentials = call.extras.credentials ?? call.request?.credentials;
  const own = baggage === "connection" && { client, tls, ...(credentials && { credentials }) };
  const route = { dispatcher, proxy };
  return { ...route, ...own, [OWN_REQUEST]: true };
}
