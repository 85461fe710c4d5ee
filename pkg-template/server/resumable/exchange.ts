// What a framework gives `resumable`, and what it gets back.

import type { Answer } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { Exchange, Reply, Ruling } from "../guard.js";

export interface StreamExchange<Given extends Reply> extends Omit<Exchange<never, Given>, "run"> {
  /** Aborted if the caller leaves before it has an answer. */
  readonly caller: AbortSignal | undefined;
  run(signal: AbortSignal): Promise<Given>;
}

export interface Streaming {
  readonly kind: "stream";
  readonly answer: Answer;
  /** The handler's, for the request that ran it. */
  readonly cookies: readonly string[];
  readonly body: ReadableStream<Bytes>;
}

export type StreamRuling<Given> = Exclude<Ruling<Given>, { kind: "pass" }> | Streaming;
