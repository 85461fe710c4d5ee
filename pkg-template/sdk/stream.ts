// A stream, as the Vercel SDK needs it.

import { decodeUtf8 } from "../core/codecs.js";
import { ResilientFetchError } from "../outcome.js";

const ONLY_COMMENTS = /^\s*(:[^\r\n]*[\r\n]\s*)*$/;

/**
 * The same bytes, once the first event has come or the body has ended. An error comes `errorAfterMs` late: the SDK parses
 * in stages and an error empties them all, so it would lose the last words and the provider's own error event.
 */
export async function begun(
  body: ReadableStream<Uint8Array>,
  errorAfterMs: number,
): Promise<ReadableStream<Uint8Array>> {
  const reader = body.getReader();
  let first: Promise<ReadableStreamReadResult<Uint8Array>> | undefined;
  let bytes;
  do bytes = (await (first = reader.read()).catch(() => undefined))?.value;
  while (bytes && ONLY_COMMENTS.test(decodeUtf8(bytes)));

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const next = first ?? reader.read();
    first = undefined;
    const { done, value } = await next.catch(async (error: unknown) => {
      if (error instanceof ResilientFetchError) await new Promise((resolve) => setTimeout(resolve, errorAfterMs));
      throw error;
    });
    if (done) controller.close();
    else controller.enqueue(value);
  }
  return new ReadableStream({ pull, cancel: (reason) => reader.cancel(reason) }, { highWaterMark: 0 });
}
