// `idempotent` as Express middleware. It needs only Node's own request and response.

import type { HeaderMap } from "../driver/headers.js";
import { guard, type MiddlewareOptions, optionsByRequest, type Reply } from "./guard.js";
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
      ...headOf(req),
      readBody: (maxBytes: number) => body.read(maxBytes),
      async run(tx: unknown) {
        if (body.isLost) return LOST;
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

/** In place of the handler's, where the body is lost: a parser skips a request that is closed, so it would act on none. */
export const LOST: Reply = {
  status: 400,
  headers: {},
  cookies: [],
  read: async () => undefined,
  stream: () => new Blob().stream(),
};

export function headOf({ method, headers, originalUrl, url }: NodeRequest): {
  method: string;
  headers: HeaderMap;
  url: URL;
} {
  return {
    method,
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, `${value}`])),
    // Only the path and query count. Joined as text, since a path may begin with two slashes.
    url: new URL(`http://localhost${(originalUrl ?? url).replace(/^(?!\/)/, "/")}`),
  };
}
