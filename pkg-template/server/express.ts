// `idempotent` as Express middleware. It needs only Node's own request and response.

import { FENCE_TOKEN, type Incoming, type Reply, type RequestHead } from "./exchange.js";
import { guard, optionsByRequest } from "./guard.js";
import { HeldResponse, type NodeResponse } from "./held-response.js";
import { NodeBody, type NodeRequest } from "./node-body.js";
import { NodePipe } from "./node-pipe.js";
import type { MiddlewareOptions } from "./options.js";
import type { AnyLedger } from "./run.js";

/** With `transaction`, the connection is `res.locals.tx`. */
// oxlint-disable-next-line no-explicit-any -- `scope` reads what the app has put on its requests
export function express<Req = any>(
  ledger: AnyLedger,
  options: MiddlewareOptions<Req>,
): (req: unknown, res: unknown, next: (error?: unknown) => void) => void {
  const optionsFor = optionsByRequest(ledger, options);

  async function handle(req: NodeRequest, res: NodeResponse, next: () => void): Promise<void> {
    const given = await optionsFor(headOf(req), req as Req);
    if (!given) return next();
    const [body, held, pipe] = [new NodeBody(req, given), new HeldResponse(res), new NodePipe(res)];
    /** Gives the app's error handler a throw that came in mid-answer. */
    let passOnThrow: (() => void) | undefined;
    const exchange = {
      ...incomingOf<Req>(req, body),
      replaceQuery: (search: string) => replaceQuery(req, search),
      async run(tx: unknown) {
        if (body.isLost) return LOST;
        (res.locals ??= {})["tx"] = tx;
        return held.during(req, next, (passOn) => (passOnThrow = passOn));
      },
    };
    const ruling = await guard(ledger, exchange, given);
    if (ruling.kind === "pass") return next();
    if (ruling.kind === "reply" && ruling.body) await pipe.send(ruling.body, held.begin(ruling.addedHeaders));
    else if (passOnThrow) res.socket?.destroy();
    else if (ruling.kind === "reply") held.release(ruling.addedHeaders);
    else held.replace(ruling.answer, ruling.stored);
    passOnThrow?.();
  }

  return (req, res, next) => void handle(req as NodeRequest, res as NodeResponse, next).catch(next);
}

/** In place of the handler's, where the body is lost: a parser skips a request that is closed, so it would act on none. */
export const LOST: Reply = {
  status: 400,
  headers: {},
  cookies: [],
  read: async () => new Uint8Array(),
  stream: () => new Blob().stream(),
};

export function incomingOf<Req>(req: NodeRequest, body: NodeBody): Incoming<Req> {
  return { ...headOf(req), readBody: (maxBytes) => body.read(maxBytes), lend: async (use) => use(req as Req) };
}

function headOf({ method, headers, originalUrl, url }: NodeRequest): RequestHead {
  return {
    method,
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, `${value}`])),
    // Only the path and query count. Joined as text, since a path may begin with two slashes.
    url: new URL(`http://localhost${(originalUrl ?? url).replace(/^(?!\/)/, "/")}`),
  };
}

function replaceQuery(req: NodeRequest, search: string): void {
  const withSearch = (url: string): string => url.replace(/\?.*/s, () => search);
  req.url = withSearch(req.url);
  req.originalUrl &&= withSearch(req.originalUrl);
  // Express 4 has parsed it already.
  delete req.query?.[FENCE_TOKEN];
}
