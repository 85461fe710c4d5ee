import { idOf, type Ledger } from "../store.js";
import { judge, type StoredRow } from "./rows.js";

/** Each claim adds one row at most, so looking at a few keeps up with them. */
const ROWS_CHECKED_BY_A_CLAIM = 8;

/** A ledger for one process, which forgets everything when that ends. */
export function memoryLedger(): Ledger<never> {
  const rows = new Map<string, StoredRow>();
  let cursor = rows.entries();

  function sweep(now: number): void {
    for (let checked = 0; checked < ROWS_CHECKED_BY_A_CLAIM; checked++) {
      const next = cursor.next().value;
      if (!next) return void (cursor = rows.entries());
      if (next[1].expires_at <= now) rows.delete(next[0]);
    }
  }

  return {
    hasTransactions: false,
    async open(place) {
      const id = await idOf(place);
      return {
        async carryOut(order, body) {
          const now = Date.now();
          const { entry, write } = judge({ stored: rows.get(id), now, isLocked: false }, order, body);
          if (write.kind === "put") rows.set(id, write.row);
          if (write.kind === "delete") rows.delete(id);
          if (order.command === "claim") sweep(now);
          return entry;
        },
      };
    },
  };
}
