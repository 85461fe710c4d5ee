import type { Feed } from "./feed.js";
import { isWorkers } from "./host.js";

export interface BodyListener {
  onCancel(): void;
  /** It has been read to its end, has failed or was cancelled. */
  onEnd(): void;
  /** From now on, nothing that the call holds may keep the response from being collected. */
  onBackedUp?(): void;
}

type Next = IteratorResult<Uint8Array>;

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

  /** Not `async`: a stream spends several more promises on waiting for one. */
  function pull(): void {
    if (state === "idle") give();
  }

  function give(): void {
    if (state === "ended") return;
    const bytes = feed.takeBytes();
    state = bytes || feed.isSpent ? "idle" : "pulling";
    if (bytes) controller.enqueue(bytes);
    else if (!feed.isSpent) void feed.ready().then(give);
  }

  /** `for await` takes chunks straight from the feed. The stream's own iterator holds the lock, and gives the first and the end. */
  function iterate(): AsyncIterator<Uint8Array> {
    const iterator = stream.values();
    const fromStream = iterator.next.bind(iterator);
    function next(): Next | Promise<Next> {
      if (state !== "idle" || controller.desiredSize !== 0) return fromStream();
      const value = feed.takeBytes();
      return value ? { done: false, value } : feed.isSpent ? fromStream() : feed.ready().then(next);
    }
    let last: Promise<Next> | undefined;
    return Object.assign(iterator, { next: () => (last = last?.then(next, next) ?? fromStream()) });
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
  const stream = new ReadableStream(
    { type, start: (given) => void (controller = given), pull, cancel },
    { highWaterMark: 0 },
  );
  // Safari's streams cannot be iterated.
  return "values" in stream ? Object.assign(stream, { [Symbol.asyncIterator]: iterate }) : stream;
}
