// The parts of a request that only JavaScript can hold. `Baggage` in src/policy/outgoing.rs says which of them go.

import type { Baggage, Packed } from "../generated/client.js";
import type { CallArguments } from "./arguments.js";
import { isWorkers, pageOrigin } from "./host.js";
import { withModel } from "./model.js";

/** Marks an `init` that a client made, so that a client installed as the global `fetch` lets it through. */
export const OWN_REQUEST: unique symbol = Symbol.for("resilient-fetch.request");

type Init = RequestInit & { duplex?: "half"; [OWN_REQUEST]: true };

/** The arguments of `fetch`, less what the policy spells out. */
export function pack(call: CallArguments, baggage: Baggage, url: string, model: string | undefined): Packed {
  if (baggage === "connection" || baggage === "proxy") return { input: url, init: transportOf(call, baggage) };
  const init: Init = { ...call.extras, [OWN_REQUEST]: true };
  const { body, request } = call;
  let input = (baggage === "everything" && request) || url;
  if (!body || baggage === "fields") return { input, init };
  if ("replayable" in body) {
    const content = body.replayable;
    init.body = model === undefined || content instanceof Blob ? content : withModel(content, model);
  } else if ("flowing" in body) {
    const next = body.flowing.next();
    if (next.input && baggage === "everything") input = next.input;
    else [init.body, init.duplex] = [next.body ?? next.input!.body, "half"];
  } else if ("once" in body) {
    const stream = body.once ?? (baggage === "everything" ? undefined : request?.body);
    if (stream) [init.body, init.duplex] = [stream, "half"];
    // Node keeps a copy of all that it has streamed, in case of a redirect, unless redirects are errors.
    if (!isWorkers() && !pageOrigin() && request?.redirect !== "manual") init.redirect ??= "error";
  }
  return { input, init };
}

/** What goes beside a `Request` that `rewrite` gave. */
export function packRewritten(call: CallArguments, input: Request): Packed {
  const { redirect = call.request?.redirect ?? "follow" } = call.extras;
  return { input, init: { ...call.extras, redirect, [OWN_REQUEST]: true } as Init };
}

/** The fields by which Node, Deno and Bun are told how to connect. */
function transportOf(call: CallArguments, baggage: "connection" | "proxy"): Init {
  const { dispatcher, client, proxy, tls } = call.extras as Record<string, unknown>;
  const credentials = call.extras.credentials ?? call.request?.credentials;
  const own = baggage === "connection" && { client, tls, ...(credentials && { credentials }) };
  const route = { dispatcher, proxy };
  return { ...route, ...own, [OWN_REQUEST]: true };
}
