import type { EventStream, Outcome } from "../types/status.js";

// oxlint-disable-next-line no-explicit-any -- the SDK's `UIMessageChunk`, which differs between its releases
export type Chunks = ReadableStream<any>;

/**
 * A stream's events as the SDK's chunks, once the first has come. `onEnd` is called when the SDK has had them all,
 * and not if it only stopped listening.
 */
export async function chunksOf(
  stream: EventStream,
  signal: AbortSignal | undefined,
  onEnd: (outcome: Outcome) => void,
): Promise<Chunks> {
  const events = stream[Symbol.asyncIterator]();
  let listening: "on" | "left" | "ended" = "on";

  async function nextChunk(): Promise<unknown> {
    let event;
    try {
      do event = (await events.next()).value;
      while (event?.data === "" || event?.data === "[DONE]");
    } catch (error) {
      const outcome = await stream.outcome;
      if (signal?.aborted || listening === "left") throw error;
      onEnd(outcome);
      if (outcome.state !== "cancelled") throw error;
      // Someone stopped the run, which is no error.
      listening = "ended";
      return { type: "abort" };
    }
    if (event) return JSON.parse(event.data);
    if (listening === "on") onEnd(await stream.outcome);
    return undefined;
  }

  const first = await nextChunk();
  return new ReadableStream({
    start: (controller) => (first === undefined ? controller.close() : controller.enqueue(first)),
    async pull(controller) {
      const chunk = listening === "on" ? await nextChunk() : undefined;
      if (chunk === undefined) controller.close();
      else controller.enqueue(chunk);
    },
    async cancel() {
      listening = "left";
      await events.return?.();
    },
  });
}
