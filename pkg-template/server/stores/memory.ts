import { idOf, type Ledger } from "../store.js";
import { ExpiringRows } from "./expiring-rows.js";
import { MemoryStreams } from "./memory-streams.js";
import { judge, type StoredRow } from "./rows.js";

/** A ledger for one process, which forgets everything when that ends. */
export function memoryLedger(): Ledger<never> {
  const [rows, streams] = [new ExpiringRows<StoredRow>(), new MemoryStreams()];
  return {
    hasTransactions: false,
    pace: "brisk",
    async openStream(place) {
      const id = await idOf(place);
      return { carryOut: async (order, batch) => streams.carryOut(id, order, batch) };
    },
    async open(place) {
      const id = await idOf(place);
      return {
        async carryOut(order, body) {
          const now = Date.now();
          const { entry, write } = judge({ stored: rows.get(id), now, isLocked: false }, order, body);
          if (write.kind === "put") rows.set(id, write.row);
          if (write.kind === "delete") rows.delete(id);
          if (order.command === "claim") rows.sweep(now);
          return entry;
        },
      };
    },
  };
}
