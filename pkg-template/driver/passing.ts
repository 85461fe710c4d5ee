import type { Exchange } from "./exchange.js";
import type { Feed } from "./feed.js";

/** Chunks that never let a timer run must not keep the policy from seeing the time. */
const LONGEST_UNREPORTED_MS = 20;

export type Stop = "paused" | "ended" | "cut";

/** Gives a plain body to the caller as it comes, and counts it for the policy's next turn. */
export class Passing {
  readonly #exchange: Exchange;
  readonly #feed: Feed;
  #bytes = 0;
  #lastChunkAt = 0;

  constructor(exchange: Exchange, feed: Feed) {
    this.#exchange = exchange;
    this.#feed = feed;
  }

  /** Until the caller has `window` bytes to read. It says nothing once the request has been abandoned. */
  run(window: number, onStop: (stop: Stop) => void): void {
    const [exchange, feed, reportAt] = [this.#exchange, this.#feed, performance.now() + LONGEST_UNREPORTED_MS];
    const onCut = (): unknown => exchange.isAbandoned || onStop("cut");
    const onRead = (chunk: Uint8Array | undefined): void => {
      if (exchange.isAbandoned) return;
      // Nothing hangs on the count of a body that is whole.
      this.#bytes = chunk ? this.#bytes + chunk.length : 0;
      if (!chunk) return onStop("ended");
      const isKeepingUp = feed.isAwaited;
      feed.add(exchange.release());
      this.#lastChunkAt = performance.now();
      if (this.#lastChunkAt > reportAt || (!isKeepingUp && feed.backlog >= window)) onStop("paused");
      else exchange.readThen(onRead, onCut);
    };
    exchange.readThen(onRead, onCut);
  }

  /** What has passed since this was last asked, if anything has, and when the last of it did. */
  takeCount(): { bytes: number; at: number } | undefined {
    const bytes = this.#bytes;
    this.#bytes = 0;
    return bytes > 0 ? { bytes, at: this.#lastChunkAt } : undefined;
  }
}
