// A Worker's side of the ledger. src/policy/edge/order.rs says what the words mean.

import { notify } from "../driver/callbacks.js";
import { sha256 } from "../driver/digest.js";
import type { Command, Expiry, Order, Receipt } from "../generated/edge.js";
import { type Bytes, pack, unpack } from "./bytes.js";
import { decide } from "./core.js";
import { type ObjectNamespace, post } from "./platform.js";

export type KeyedOrder = Order & { key: string };

/** A receipt, and what was kept with the key's row. */
export interface Entry<Content> extends Receipt {
  readonly content?: Content;
  readonly body?: Bytes;
}

/** Each has a Durable Object of its own. This form is hashed into the object's name. */
type Book = readonly [kind: "scope" | "queue", name: string];

interface LinkOptions {
  readonly namespace: ObjectNamespace;
  readonly book: Book;
  readonly key: string;
  /** A link that only reads has none. */
  readonly expiry: Expiry | undefined;
  readonly onError: ErrorListener;
}

export type ErrorListener = (error: unknown) => unknown;

/** One key, as one run sees it. */
export class LedgerLink<Content extends object> {
  readonly #token = crypto.randomUUID();
  readonly #options: LinkOptions;

  constructor(options: LinkOptions) {
    this.#options = options;
  }

  /** Never rejects: if the ledger cannot be reached, the entry is empty. */
  async ask(command: Command, content?: Content, body?: Bytes): Promise<Entry<Content>> {
    const { namespace, book, key, expiry, onError } = this.#options;
    // Hashed, since a scope may be a credential.
    const name = await sha256(JSON.stringify(book));
    const order: KeyedOrder = { ...command, content, key, token: this.#token, ...(expiry && { terms: expiry }) };
    for (let retries = 0; ; retries++) {
      try {
        const [entry, kept] = await unpack<Entry<Content>>(await post(namespace, name, pack(order, body)));
        return { ...entry, body: kept };
      } catch (error) {
        const isOverloaded = Boolean((error as { overloaded?: boolean } | undefined)?.overloaded);
        const delay = decide((policy) => policy.orderRetryDelay(retries, isOverloaded));
        if (delay === undefined) {
          onError(error);
          return {};
        }
        await new Promise((resolve) => setTimeout(resolve, delay));
      }
    }
  }

  /** Renews the lease while `work` runs. If the request is cut off, the renewals stop with it. */
  async holdDuring<Result>(work: () => Promise<Result>): Promise<Result> {
    const timer = setInterval(() => void this.ask({ command: "renew" }), this.#options.expiry!.renewEveryMs);
    try {
      return await work();
    } finally {
      clearInterval(timer);
    }
  }
}

/** An error that has no caller to be thrown to goes to `onError`, or else to the Worker's log. */
export function errorListener(onError: ErrorListener = console.error): ErrorListener {
  return (error) => notify(onError, error);
}
