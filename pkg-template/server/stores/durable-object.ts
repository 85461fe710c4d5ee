// The store whose rows are in `JobLedger`, with one Durable Object for each book.

import { sha256 } from "../../driver/digest.js";
import type { Order, StreamOrder, StreamView } from "../../generated/edge.js";
import { type ObjectNamespace, post } from "../../workers/platform.js";
import { pack, unpack } from "../bytes.js";
import type { Entry, Ledger, Place } from "../store.js";

export type KeyedOrder = Order & { key: string };

/** To an object of an earlier release it is a `read`, whose answer has no view. */
export type KeyedStreamOrder = { key: string; command: "stream"; token: string; stream: StreamOrder };

/** Hashed, since a scope may be a credential. */
const nameOf = (book: Place["book"]): Promise<string> => sha256(JSON.stringify(book));

export function objectLedger(namespace: ObjectNamespace): Ledger<never> {
  return {
    hasTransactions: false,
    pace: "sparing",
    async openStream({ book, key }) {
      const name = await nameOf(book);
      return {
        async carryOut(stream, batch) {
          const keyed: KeyedStreamOrder = { key, command: "stream", token: stream.run, stream };
          const [view, stored] = await unpack<StreamView>(await post(namespace, name, pack(keyed, batch)));
          return { view, stored };
        },
      };
    },
    async open({ book, key }) {
      const name = await nameOf(book);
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
