import type { EventStream, Outcome } from "../types/status.js";
import { withErrorText } from "./errors.js";
import { type Chunk, chunksOfParts, type Message } from "./message.js";

// oxlint-disable-next-line no-explicit-any -- the SDK's `UIMessageChunk`, which differs between its releases
export type Chunks = ReadableStream<any>;

interface Reading {
  signal: AbortSignal | undefined;
  /** For a route that names none. Without one, a replay would be a second message. */
  messageId: string;
  /** The message as it was before the turn, where the SDK no longer has it so. */
  rebuild: Message | undefined;
  /** Called when the SDK has had all the chunks, and not if it only stopped listening. */
  onEnd: (outcome: Outcome) => void;
}

/** A stream's events as the SDK's chunks, once the first has come. */
export async function chunksOf(stream: EventStream, { signal, messageId, rebuild, onEnd }: Reading): Promise<Chunks> {
  const events = stream[Symbol.asyncIterator]();
  let listening: "on" | "left" | "ended" = "on";

  async function nextChunk(): Promise<Chunk | undefined> {
    if (listening !== "on") return undefined;
    let event;
    try {
      do event = (await events.next()).value;
      while (event?.data === "" || event?.data === "[DONE]");
    } catch (error) {
      const outcome = await stream.outcome;
      if (signal?.aborted || listening !== "on") throw error;
      onEnd(outcome);
      if (outcome.state !== "cancelled") throw withErrorText(error);
      // Someone stopped the run, which is no error.
      listening = "ended";
      return { type: "abort" };
    }
    if (event) return JSON.parse(event.data);
    if (listening === "on") onEnd(await stream.outcome);
    listening = "ended";
    return undefined;
  }

  /** The SDK shows a message as soon as it has an id, so one that is ours waits for something to show. */
  async function opening(): Promise<Chunk[]> {
    const chunks: Chunk[] = [];
    for (let chunk; (chunk = await nextChunk());) {
      chunks.push(chunk);
      const isBare = chunk.messageId === undefined && chunk.messageMetadata === undefined;
      if (!isBare || (chunk.type !== "start" && chunk.type !== "start-step")) break;
    }
    const [first, ...rest] = chunks;
    if (chunks.every(({ type }) => type === "abort")) return chunks;
    const start = { ...(first!.type === "start" && first), type: "start", messageId };
    if (first!.type === "start" && typeof first!.messageId === "string") start.messageId = first!.messageId;
    const earlier = rebuild ? [{ ...start, messageMetadata: rebuild.metadata }, ...chunksOfParts(rebuild)] : [];
    return [...earlier, start, ...(first!.type === "start" ? rest : chunks)];
  }

  const ready = await opening();
  return new ReadableStream(
    {
      async pull(controller) {
        const chunk = ready.shift() ?? (await nextChunk());
        if (chunk === undefined) controller.close();
        else controller.enqueue(chunk);
      },
      async cancel() {
        listening = "left";
        await events.return?.();
      },
    },
    // An error drops what is queued, so nothing is read ahead.
    { highWaterMark: 0 },
  );
}
