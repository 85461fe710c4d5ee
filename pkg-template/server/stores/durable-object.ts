// The store whose rows are in `JobLedger`, with one Durable Object for each book.

import { sha256 } from "../../driver/digest.js";
import type { Order } from "../../generated/edge.js";
import { type ObjectNamespace, post } from "../../workers/platform.js";
import { pack, unpack } from "../bytes.js";
import type { Entry, Ledger } from "../store.js";

export type KeyedOrder = Order & { key: string };

export function objectLedger(namespace: ObjectNamespace): Ledger<never> {
  return {
    hasTransactions: false,
    async open({ book, key }) {
      // Hashed, since a scope may be a credential.
      const name = await sha256(JSON.stringify(book));
      return {
        async carryOut(order, body) {
          const keyed: KeyedOrder = { ...order, key };
          const [entry, kept] = await unpack<Entry>(await post(namespace, name, pack(keyed, body)));
          return { ...entry, body: kept };
        },
      };
    },
  };
}
