// `idempotent` as Hono middleware. The types are the parts that it uses, so that the package needs no Hono.

import { callerMistake } from "../core/mistake.js";
import { attempt } from "../driver/callbacks.js";
import { headerMap } from "../driver/headers.js";
import { exposeMarks } from "./cors.js";
import type { Incoming, Payload } from "./exchange.js";
import { guard, optionsByRequest } from "./guard.js";
import type { ExecutionContext, MiddlewareOptions } from "./options.js";
import type { AnyLedger } from "./run.js";
import { headOf, payloadOf, replyOf, responseFor, type ResponseReply, withBody } from "./web.js";

export interface HonoContext {
  readonly req: { raw: Request; readonly bodyCache: object; arrayBuffer(): Promise<ArrayBuffer> };
  readonly error: Error | undefined;
  readonly finalized: boolean;
  readonly executionCtx: ExecutionContext;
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
    const incoming = incomingOf<Context>(c);
    const given = await optionsFor(incoming, context as Context);
    if (!given) return next();
    const earlier = new Headers(c.res.headers);
    const exchange = {
      ...incoming,
      replaceQuery(search: string) {
        const { href } = Object.assign(new URL(c.req.raw.url), { search });
        Object.defineProperty(c.req.raw, "url", { value: href, configurable: true });
      },
      run: (tx: unknown) => (c.set("tx", tx), replyFrom(c, next, earlier)),
    };
    const ruling = await guard(ledger, exchange, { ...given, ctx: given.ctx ?? (await contextOf(c)) });
    if (ruling.kind === "pass") return next();
    replaceResponse(c, responseFor(ruling), earlier);
    exposeMarks(c.res.headers);
  };
}

/** The getter throws where the host has none. */
export function contextOf(c: HonoContext): Promise<ExecutionContext | undefined> {
  return attempt(() => c.executionCtx);
}

export function incomingOf<Context>(c: HonoContext): Incoming<Context> {
  let payload: Payload | undefined;
  return {
    ...headOf(c.req.raw),
    readBody: async (maxBytes) => (payload = await readBody(c, maxBytes)),
    async lend(use) {
      const wasUnread = !c.req.raw.bodyUsed;
      try {
        return await use(c as Context);
      } finally {
        if (wasUnread && c.req.raw.bodyUsed) c.req.raw = withBody(c.req.raw, payload!.body, c.req.raw.signal);
      }
    },
  };
}

/** Runs the handler. Earlier middleware sets its headers afresh for each request, so they are not the handler's to store. */
export async function replyFrom(c: HonoContext, next: () => Promise<void>, earlier: Headers): Promise<ResponseReply> {
  await next();
  if (!c.finalized) throw callerMistake("the handler must return a Response");
  const reply = replyOf(c.res);
  const own = Object.entries(reply.headers).filter(([name, value]) => earlier.get(name) !== value);
  return {
    ...reply,
    headers: Object.fromEntries(own),
    // A streaming helper's `onError` may set it while the body is being made.
    get thrown() {
      return c.error && { error: c.error };
    },
  };
}

/** With those of the `earlier` headers that it lacks. */
export function replaceResponse(c: HonoContext, response: Response, earlier: Headers): void {
  const own = headerMap(response.headers);
  earlier.forEach((value, name) => Object.hasOwn(own, name) || response.headers.append(name, value));
  // Hono would merge the headers of the response that is being replaced.
  c.res = undefined;
  c.res = response;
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
