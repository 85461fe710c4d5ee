import { concat } from "../../driver/body.js";
import type { StreamOrder } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { StreamEntry } from "../store.js";
import { ExpiringRows } from "./expiring-rows.js";
import { judgeStream, streamLimits } from "./stream-rows.js";

interface KeptStream {
  /** JSON. */
  readonly record: string;
  readonly expires_at: number;
  readonly batches: { readonly lastEvent: number; readonly bytes: Bytes }[];
}

export class MemoryStreams {
  readonly #streams = new ExpiringRows<KeptStream>();

  carryOut(id: string, order: StreamOrder, batch: Bytes | undefined): StreamEntry {
    const [kept, now] = [this.#streams.get(id), Date.now()];
    const { view, write } = judgeStream(kept?.record, order, now);
    const batches = kept && write !== "clear" ? kept.batches : [];
    if (write === "add") batches.push({ lastEvent: view.record!.events, bytes: batch! });
    if (write)
      this.#streams.set(id, { record: JSON.stringify(view.record), expires_at: view.record!.expires_at, batches });
    if (write === "clear") this.#streams.sweep(now);
    const { after = Infinity } = order;
    const first = batches.findLastIndex(({ lastEvent }) => lastEvent <= after) + 1;
    return { view, stored: concat(batches.slice(first, first + streamLimits().readBatch).map(({ bytes }) => bytes)) };
  }
}
