// `idempotent` as Hono middleware. The types are the parts that it uses, so that the package needs no Hono.

import { callerMistake } from "../core/mistake.js";
import { attempt } from "../driver/callbacks.js";
import { headerMap } from "../driver/headers.js";
import { responseOf } from "./answer.js";
import { guard, type MiddlewareOptions, optionsByRequest, type Payload } from "./guard.js";
import { headOf, payloadOf, replyOf, withBody } from "./idempotent.js";
import type { AnyLedger } from "./run.js";

interface HonoContext {
  readonly req: { raw: Request; readonly bodyCache: object; arrayBuffer(): Promise<ArrayBuffer> };
  readonly error: Error | undefined;
  readonly finalized: boolean;
  readonly executionCtx: { waitUntil(promise: Promise<unknown>): void };
  get res(): Response;
  set res(response: Response | undefined);
  set(name: "tx", value: unknown): void;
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
    // Earlier middleware sets its headers afresh for each request, so they are not the handler's to store.
    const earlier = new Headers(c.res.headers);
    const exchange = {
      ...headOf(c.req.raw),
      readBody: (maxBytes: number) => readBody(c, maxBytes),
      async run(tx: unknown) {
        c.set("tx", tx);
        await next();
        if (!c.finalized) throw callerMistake("the handler must return a Response");
        const reply = replyOf(c.res);
        const own = Object.entries(reply.headers).filter(([name, value]) => earlier.get(name) !== value);
        return { ...reply, headers: Object.fromEntries(own), thrown: c.error && { error: c.error } };
      },
    };
    const ruling = await guard(ledger, exchange, { ...given, ctx });
    if (ruling.kind === "pass") return next();
    // Hono would merge the headers of the response that is being replaced.
    c.res = undefined;
    if (ruling.kind === "reply") return void (c.res = ruling.reply.with(ruling.addedHeaders));
    const response = responseOf(ruling.answer, ruling.stored);
    const own = headerMap(response.headers);
    earlier.forEach((value, name) => Object.hasOwn(own, name) || response.headers.append(name, value));
    c.res = response;
  };
}

async function readBody({ req }: HonoContext, maxBytes: number): Promise<Payload | undefined> {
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
