// Sends a web stream as the body of a Node response.

import { ignore } from "../driver/callbacks.js";
import type { NodeResponse, Outlet } from "./held-response.js";

export class NodePipe {
  /** Aborted once the connection has closed. */
  readonly closed: AbortSignal;
  #wake: (() => void) | undefined;

  /** Make it before the handler runs, so that it hears of the real connection. */
  constructor(res: NodeResponse) {
    const controller = new AbortController();
    this.closed = controller.signal;
    if (res.destroyed) controller.abort();
    // A write that waits for `drain` would otherwise hold the pipe for ever.
    res.once("close", () => (controller.abort(), this.#wake?.()));
    res.on("drain", () => this.#wake?.());
  }

  /** A body that fails cuts the connection. */
  send(body: ReadableStream<Uint8Array>, outlet: Outlet): Promise<void> {
    const sink = new WritableStream<Uint8Array>({
      write: (bytes) =>
        outlet.write(bytes) || this.closed.aborted ? undefined : new Promise((resolve) => (this.#wake = resolve)),
      close: () => outlet.end(),
      abort: () => outlet.destroy(),
    });
    return body.pipeTo(sink, { signal: this.closed }).catch(ignore);
  }
}
