import type { Feed } from "./feed.js";
import { isWorkers } from "./host.js";

export interface BodyListener {
  onCancel(): void;
  /** It has been read to its end, has failed or was cancelled. */
  onEnd(): void;
  /** From now on, nothing that the call holds may keep the response from being collected. */
  onBackedUp?(): void;
}

let dropped: FinalizationRegistry<() => void> | undefined;

/** No deadline runs while a body waits for its reader. So, as with `fetch`, one that is dropped ends when it is collected. */
function cancelWhenCollected(feed: Feed, endIfSpent: () => void, listener: BodyListener): void {
  if (isWorkers() || typeof FinalizationRegistry === "undefined") return;
  const stream = new WeakRef(endIfSpent);
  feed.onSpent = () => void Promise.resolve().then(stream.deref());
  // `text()` reads the feed without the stream.
  (dropped ??= new FinalizationRegistry((cancel) => cancel())).register(
    endIfSpent,
    () => feed.isAwaited || listener.onCancel(),
  );
  listener.onBackedUp?.();
}

/** A response's body. As `fetch`'s, it is a byte stream, and it closes or fails without waiting for another read. */
export function streamOf(feed: Feed, listener: BodyListener): ReadableStream<Uint8Array> {
  let controller: ReadableByteStreamController;
  let state: "idle" | "pulling" | "ended" = "idle";

  function end(): void {
    state = "ended";
    listener.onEnd();
    try {
      feed.rethrow();
      controller.close();
      controller.byobRequest?.respond(0);
    } catch (error) {
      controller.error(error);
    }
  }

  function endIfSpent(): void {
    // A reader with a small buffer has left the rest of a chunk in the stream.
    if (state === "idle" && feed.isSpent && (controller.desiredSize === 0 || feed.isStopped)) end();
  }

  /** A stream would spend several promises on each one that this gave it. */
  function pull(): void {
    if (state === "idle") give();
  }

  function give(): void {
    if (state === "ended") return;
    let chunk;
    do chunk = feed.take();
    while (chunk?.bytes.length === 0);
    state = chunk || feed.isSpent ? "idle" : "pulling";
    // The stream takes the buffer away, and other calls may share it.
    if (chunk) controller.enqueue(chunk.isOwn ? (chunk.bytes as Uint8Array<ArrayBuffer>) : new Uint8Array(chunk.bytes));
    else if (!feed.isSpent) void feed.ready().then(give);
  }

  function cancel(): void {
    state = "ended";
    listener.onCancel();
    listener.onEnd();
  }

  // The turn that closes a feed goes on to settle the outcome that its error holds.
  feed.onSpent = () => void Promise.resolve().then(endIfSpent);
  feed.onBackedUp = () => cancelWhenCollected(feed, endIfSpent, listener);
  // Safari before 26 has no byte streams.
  const type = (typeof ReadableByteStreamController === "undefined" ? undefined : "bytes") as "bytes";
  return new ReadableStream({ type, start: (given) => void (controller = given), pull, cancel }, { highWaterMark: 0 });
}
