// The parts of a request that only JavaScript can hold. `InitParts` in src/policy/call/outgoing.rs says which of them go.

import type { InitParts, Packed } from "../generated/client.js";
import type { CallArguments } from "./arguments.js";
import { isWorkers, pageOrigin } from "./host.js";
import { withModel } from "./model.js";

/** Marks an `init` that a client made, so that a client installed as the global `fetch` lets it through. */
export const OWN_REQUEST: unique symbol = Symbol.for("resilient-fetch.request");

type Init = RequestInit & { duplex?: "half"; [OWN_REQUEST]: true };

/** The arguments of `fetch`, less what the policy spells out. */
export function pack(call: CallArguments, parts: InitParts, url: string, model: string | undefined): Packed {
  if (parts === "connection" || parts === "proxy") return { input: url, init: transportOf(call, parts) };
  const init: Init = { ...call.extras, [OWN_REQUEST]: true };
  const { body, request } = call;
  let input = (parts === "everything" && request) || url;
  if (!body || parts === "fields") return { input, init };
  if ("replayable" in body) {
    const content = body.replayable;
    init.body = model === undefined || content instanceof Blob ? content : withModel(content, model);
  } else if ("flowing" in body) {
    const next = body.flowing.next();
    if (next.input && parts === "everything") input = next.input;
    else [init.body, init.duplex] = [next.body ?? next.input!.body, "half"];
  } else if ("once" in body) {
    const stream = body.once ?? (parts === "everything" ? undefined : request?.body);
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
function transportOf(call: CallArguments, parts: "connection" | "proxy"): Init {
  const { dispatcher, client, proxy, tls } = call.extras as Record<string, unknown>;
  const credentials = call.extras.credentials ?? call.request?.credentials;
  const own = parts === "connection" && { client, tls, ...(credentials && { credentials }) };
  const route = { dispatcher, proxy };
  return { ...route, ...own, [OWN_REQUEST]: true };
}
