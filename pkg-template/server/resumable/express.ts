// `resumable` as Express middleware.

import { incomingOf, LOST } from "../express.js";
import { HeldResponse, type NodeResponse } from "../held-response.js";
import { NodeBody, type NodeRequest } from "../node-body.js";
import { NodePipe } from "../node-pipe.js";
import type { AnyLedger } from "../run.js";
import { type ResumableMiddlewareOptions, serveStream, streamOptionsByRequest } from "./serve.js";
import { Screen } from "./screen.js";

/** The handler's signal is `res.locals.signal`. */
// oxlint-disable-next-line no-explicit-any -- `scope` reads what the app has put on its requests
export function express<Req = any>(
  ledger: AnyLedger,
  options: ResumableMiddlewareOptions<Req>,
): (req: unknown, res: unknown, next: (error?: unknown) => void) => void {
  const optionsFor = streamOptionsByRequest(ledger, options);

  async function handle(req: NodeRequest, res: NodeResponse, next: () => void): Promise<void> {
    const given = await optionsFor(req as Req);
    const [body, held, pipe] = [new NodeBody(req, given), new HeldResponse(res), new NodePipe(res)];
    let screen: Screen | undefined;
    const exchange = {
      ...incomingOf<Req>(req, body),
      caller: pipe.closed,
      async run(signal: AbortSignal) {
        if (body.isLost) return LOST;
        (res.locals ??= {})["signal"] = signal;
        const own = (screen = new Screen(res, (error) => held.break(error)));
        signal.addEventListener("abort", () => own.lift("aborted"));
        held.onStreamEnd = () => own.lift("finished");
        return held.during(req, next);
      },
    };
    const ruling = await serveStream(ledger, exchange, given);
    if (ruling.kind !== "stream") {
      screen?.lift("passed_on");
      return ruling.kind === "reply" ? held.release(ruling.addedHeaders) : held.replace(ruling.answer, ruling.stored);
    }
    await pipe.send(ruling.body, held.open(ruling.answer, ruling.cookies));
  }

  return (req, res, next) => void handle(req as NodeRequest, res as NodeResponse, next).catch(next);
}
