// `resumable` as Hono middleware.

import { contextOf, type HonoContext, incomingOf, replaceResponse, replyFrom } from "../hono.js";
import type { AnyLedger } from "../run.js";
import { type ResumableMiddlewareOptions, serveStream, streamOptionsByRequest } from "./serve.js";
import { streamResponseFor } from "./request.js";

/** The handler's signal is `c.get("signal")`. */
// oxlint-disable-next-line no-explicit-any -- `scope` reads the app's own variables
export function hono<Context = any>(
  ledger: AnyLedger,
  options: ResumableMiddlewareOptions<Context>,
): (c: unknown, next: () => Promise<void>) => Promise<void> {
  const optionsFor = streamOptionsByRequest(ledger, options);
  return async (context, next) => {
    const c = context as HonoContext;
    const given = await optionsFor(context as Context);
    const ctx = given.ctx ?? (await contextOf(c));
    const earlier = new Headers(c.res.headers);
    const exchange = {
      ...incomingOf<Context>(c),
      caller: c.req.raw.signal,
      run(signal: AbortSignal) {
        c.set("signal", signal);
        // The request's own signal would end the handler with its first reader.
        Object.defineProperty(c.req.raw, "signal", { value: signal, configurable: true });
        return replyFrom(c, next, earlier);
      },
    };
    replaceResponse(c, streamResponseFor(await serveStream(ledger, exchange, { ...given, ctx })), earlier);
  };
}
