import { OUTCOME } from "../outcome.js";
import type { Outcome } from "../types/status.js";
import type { FeedReader } from "./feed.js";

/** `original` with another body. The constructor cannot set `url`, `redirected` or `type`, so they are laid over it. */
export function withBody(original: Response, body: BodyInit | null, outcome?: () => Outcome): Response {
  const { status, headers } = original;
  return resemble(
    new Response(body, { status: status < 200 || status > 599 ? 500 : status, headers }),
    original,
    outcome,
  );
}

function resemble(copy: Response, original: Response, outcome: (() => Outcome) | undefined): Response {
  for (const name of ["url", "redirected", "type", "status", "statusText"] as const) {
    if (copy[name] !== original[name]) Object.defineProperty(copy, name, { value: original[name], configurable: true });
  }
  const clone = copy.clone;
  Object.defineProperty(copy, "clone", {
    value: () => resemble(clone.call(copy), original, outcome),
    configurable: true,
    writable: true,
  });
  return outcome ? link(copy, outcome) : copy;
}

/** Makes `outcomeOf(carrier)` work. */
export function link<Carrier extends object>(carrier: Carrier, outcome: () => Outcome): Carrier {
  return Object.defineProperty(carrier, OUTCOME, { value: outcome, configurable: true });
}

export function streamOf(reader: FeedReader, cancel: () => void): ReadableStream<Uint8Array> {
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const chunk = await reader.read();
    if (chunk) controller.enqueue(chunk.bytes);
    else controller.close();
  };
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
}
