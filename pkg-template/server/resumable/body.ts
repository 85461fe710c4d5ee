import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import { flushed } from "../waiting.js";

/** Where one reader's bytes come from. */
export interface Source {
  /** Gives nothing at the end. */
  next(): Promise<Bytes | undefined>;
  /** Whether the end is to look like a broken connection. */
  readonly isCut: boolean;
  leave(): void;
}

/** A response's body, with pings. It asks for nothing ahead, so a reader that stalls holds no more than it had. */
export function bodyFrom(source: Source): ReadableStream<Bytes> {
  const { ping, pingEveryMs } = decide((policy) => policy.streamLimits());
  let timer: ReturnType<typeof setInterval> | undefined;
  let hasLeft = false;
  return new ReadableStream(
    {
      async pull(controller) {
        timer = setInterval(() => {
          if (controller.desiredSize === 0) controller.enqueue(new TextEncoder().encode(ping));
        }, pingEveryMs);
        const bytes = await source.next().finally(() => clearInterval(timer));
        if (!bytes && source.isCut) await flushed();
        if (hasLeft) return;
        if (bytes) controller.enqueue(bytes);
        else if (source.isCut) controller.error(new Error("resilient-fetch: the run broke off, so its stream is cut"));
        else controller.close();
      },
      cancel() {
        hasLeft = true;
        clearInterval(timer);
        source.leave();
      },
    },
    { highWaterMark: 0 },
  );
}
