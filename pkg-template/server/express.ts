// `idempotent` as Express middleware. It needs only Node's own request and response.

import type { HeaderMap } from "../driver/headers.js";
import { guard, type MiddlewareOptions, optionsByRequest } from "./guard.js";
import { HeldResponse, type NodeResponse } from "./held-response.js";
import { NodeBody, type NodeRequest } from "./node-body.js";
import { watchRoutes } from "./route-errors.js";
import type { AnyLedger } from "./run.js";

/** With `transaction`, the connection is `res.locals.tx`. */
// oxlint-disable-next-line no-explicit-any -- `scope` reads what the app has put on its requests
export function express<Req = any>(
  ledger: AnyLedger,
  options: MiddlewareOptions<Req>,
): (req: unknown, res: unknown, next: (error?: unknown) => void) => void {
  const optionsFor = optionsByRequest(ledger, options);

  async function handle(req: NodeRequest, res: NodeResponse, next: () => void): Promise<void> {
    const given = await optionsFor(req.method, req as Req);
    if (!given) return next();
    const [body, held] = [new NodeBody(req), new HeldResponse(res)];
    const exchange = {
      method: req.method,
      headers: headersOf(req),
      // Only the path and query count. Joined as text, since a path may begin with two slashes.
      url: new URL(`http://localhost${(req.originalUrl ?? req.url).replace(/^(?!\/)/, "/")}`),
      readBody: (maxBytes: number) => body.read(maxBytes),
      async run(tx: unknown) {
        // A parser skips a request that is closed, and the handler would act on no body.
        if (body.isLost) return { status: 400, headers: {}, read: async () => undefined };
        (res.locals ??= {})["tx"] = tx;
        const thrownSoFar = watchRoutes(req);
        return { ...(await held.during(next)), thrown: thrownSoFar() };
      },
    };
    const ruling = await guard(ledger, exchange, given);
    if (ruling.kind === "pass") next();
    else if (ruling.kind === "reply") held.release(ruling.addedHeaders);
    else held.replace(ruling.answer, ruling.stored);
  }

  return (req, res, next) => void handle(req as NodeRequest, res as NodeResponse, next).catch(next);
}

function headersOf({ headers }: NodeRequest): HeaderMap {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, `${value}`]));
}
