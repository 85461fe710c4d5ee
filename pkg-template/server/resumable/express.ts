// `resumable` as Express middleware.

import { headOf, LOST } from "../express.js";
import { HeldResponse, type NodeResponse } from "../held-response.js";
import { NodeBody, type NodeRequest } from "../node-body.js";
import { watchRoutes } from "../route-errors.js";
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
    const [body, held, caller] = [new NodeBody(req), new HeldResponse(res), new AbortController()];
    if (res.destroyed) caller.abort();
    res.once("close", () => caller.abort());
    let drained: (() => void) | undefined;
    res.on("drain", () => drained?.());
    let screen: Screen | undefined;
    const exchange = {
      ...headOf(req),
      caller: caller.signal,
      readBody: (maxBytes: number) => body.read(maxBytes),
      async run(signal: AbortSignal) {
        if (body.isLost) return LOST;
        (res.locals ??= {})["signal"] = signal;
        const own = (screen = new Screen(res, (error) => held.break(error)));
        signal.addEventListener("abort", () => own.lift("aborted"));
        held.onStreamEnd = () => own.lift("finished");
        // Once a head is written, Express can only destroy the socket, and would leave the answer open.
        const thrownSoFar = watchRoutes(req, (error) => {
          const isMidAnswer = res.headersSent && !res.writableEnded;
          if (isMidAnswer) held.break(error);
          return isMidAnswer;
        });
        return { ...(await held.during(next)), thrown: thrownSoFar() };
      },
    };
    const ruling = await serveStream(ledger, exchange, await optionsFor(req as Req));
    if (ruling.kind !== "stream") {
      screen?.lift("passed_on");
      return ruling.kind === "reply" ? held.release(ruling.addedHeaders) : held.replace(ruling.answer, ruling.stored);
    }
    const socket = held.open(ruling.answer, ruling.cookies);
    const sink = new WritableStream<Uint8Array>({
      write: (bytes) => (socket.write(bytes) ? undefined : new Promise((resolve) => (drained = resolve))),
      close: () => socket.end(),
      abort: () => socket.destroy(),
    });
    // A write that waits for `drain` would hold the pipe for ever.
    caller.signal.addEventListener("abort", () => drained?.());
    await ruling.body.pipeTo(sink, { signal: caller.signal }).catch((error: unknown) => {
      if (!caller.signal.aborted) throw error;
    });
  }

  return (req, res, next) => void handle(req as NodeRequest, res as NodeResponse, next).catch(next);
}
