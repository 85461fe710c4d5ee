// The runs of this process. A stop that arrives here need not wait for their next write to be heard.

import { isWorkers } from "../../driver/host.js";
import type { StreamView } from "../../generated/edge.js";

const stoppers = new Map<string, () => void>();

/** Gives the way to forget the run. On Workers none is noted, as one request may not act in another. */
export function noteLocalRun(run: string, stop: () => void): () => void {
  if (!isWorkers()) stoppers.set(run, stop);
  return () => void stoppers.delete(run);
}

/** Ends the run if it is here and its record asks for that, and says whether it did. */
export function stopIfLocal({ record }: StreamView): boolean {
  const stop = record?.stop_asked ? stoppers.get(record.run) : undefined;
  stop?.();
  return stop !== undefined;
}
