// What a framework gives `resumable`, and what it gets back.

import type { Answer } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { Answered, Incoming, Replied, Reply } from "../exchange.js";

export interface StreamExchange<Subject, Given extends Reply> extends Incoming<Subject> {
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

export type StreamRuling<Given> = Answered | Replied<Given> | Streaming;
