// `idempotent` as Hono middleware. The types are the parts that it uses, so that the package needs no Hono.

import { callerMistake } from "../core/mistake.js";
import { attempt } from "../driver/callbacks.js";
import { headerMap } from "../driver/headers.js";
import { responseOf } from "./answer.js";
import { guard, type MiddlewareOptions, optionsByRequest, type Payload } from "./guard.js";
import { headOf, payloadOf, replyOf, type ResponseReply, withBody } from "./idempotent.js";
import type { AnyLedger } from "./run.js";

export interface HonoContext {
  readonly req: { raw: Request; readonly bodyCache: object; arrayBuffer(): Promise<ArrayBuffer> };
  readonly error: Error | undefined;
  readonly finalized: boolean;
  readonly executionCtx: { waitUntil(promise: Promise<unknown>): void };
  get res(): Response;
  set res(response: Response | undefined);
  set(name: "tx" | "signal", value: unknown): void;
}

/** With `transaction`, the connection is `c.get("tx")`. */
// oxlint-disable-next-line no-explicit-any -- `scope` reads the app's own variables
export function hono<Context = any>(
  ledger: AnyLedger,
  options: MiddlewareOptions<Context>,
): (c: unknown, next: () => Promise<void>) => Promise<void> {
  const optionsFor = optionsByRequest(ledger, options);
  return async (context, next) => {
    const c = context as HonoContext;
    const given = await optionsFor(c.req.raw.method, context as Context);
    if (!given) return next();
    // The getter throws where the host has none.
    const ctx = await attempt(() => c.executionCtx);
    const earlier = new Headers(c.res.headers);
    const exchange = {
      ...headOf(c.req.raw),
      readBody: (maxBytes: number) => readBody(c, maxBytes),
      run: (tx: unknown) => (c.set("tx", tx), replyFrom(c, next, earlier)),
    };
    const ruling = await guard(ledger, exchange, { ...given, ctx });
    if (ruling.kind === "pass") return next();
    const response =
      ruling.kind === "reply" ? ruling.reply.with(ruling.addedHeaders) : responseOf(ruling.answer, ruling.stored);
    replaceResponse(c, response, earlier);
  };
}

/** Runs the handler. Earlier middleware sets its headers afresh for each request, so they are not the handler's to store. */
export async function replyFrom(c: HonoContext, next: () => Promise<void>, earlier: Headers): Promise<ResponseReply> {
  await next();
  if (!c.finalized) throw callerMistake("the handler must return a Response");
  const reply = replyOf(c.res);
  const own = Object.entries(reply.headers).filter(([name, value]) => earlier.get(name) !== value);
  return { ...reply, headers: Object.fromEntries(own), thrown: c.error && { error: c.error } };
}

/** With those of the `earlier` headers that it lacks. */
export function replaceResponse(c: HonoContext, response: Response, earlier: Headers): void {
  const own = headerMap(response.headers);
  earlier.forEach((value, name) => Object.hasOwn(own, name) || response.headers.append(name, value));
  // Hono would merge the headers of the response that is being replaced.
  c.res = undefined;
  c.res = response;
}

export async function readBody({ req }: HonoContext, maxBytes: number): Promise<Payload | undefined> {
  const cache = req.bodyCache as { arrayBuffer?: unknown; formData?: FormData | Promise<FormData> };
  if (Object.keys(cache).length === 0) {
    const payload = await payloadOf(req.raw, maxBytes);
    if (payload) req.raw = withBody(req.raw, payload.body, req.raw.signal);
    return payload;
  }
  // Hono 4 may keep only the parsed form, which has a new boundary each time that it is encoded.
  if (cache.formData && !cache.arrayBuffer) {
    return payloadOf(new Request(req.raw.url, { method: "POST", body: await cache.formData }), maxBytes);
  }
  const body = new Uint8Array(await req.arrayBuffer());
  return body.length > maxBytes ? undefined : { contentType: req.raw.headers.get("content-type") ?? "", body };
}
