// One run's side of the ledger, on any store.

import { notify } from "../driver/callbacks.js";
import type { Command, Expiry, Order } from "../generated/edge.js";
import type { Bytes } from "./bytes.js";
import { decide } from "./core.js";
import type { Entry, Ledger, Place, Slot, Transaction } from "./store.js";
import { sleep } from "./waiting.js";

interface LinkOptions<Tx> extends Place {
  readonly ledger: Ledger<Tx>;
  /** A link that only reads has none. */
  readonly expiry: Expiry | undefined;
}

export type ErrorListener = (error: unknown) => unknown;

/** No method rejects for the store's sake: if the ledger cannot be reached, the entry is empty. */
export class LedgerLink<Content extends object, Tx = unknown> {
  readonly onError: ErrorListener;
  readonly #token = crypto.randomUUID();
  readonly #expiry: Expiry | undefined;
  readonly #slot: Promise<Slot<Tx>>;

  constructor(options: LinkOptions<Tx>) {
    this.onError = options.onError;
    this.#expiry = options.expiry;
    this.#slot = options.ledger.open(options);
  }

  get renewEveryMs(): number {
    return this.#expiry!.renewEveryMs;
  }

  order(command: Command, content?: Content): Order {
    return { ...command, content, token: this.#token, ...(this.#expiry && { terms: this.#expiry }) };
  }

  async ask(command: Command, content?: Content, body?: Bytes): Promise<Entry<Content>> {
    const entry = await this.#persist((slot) => slot.carryOut(this.order(command, content), body));
    if (entry.overruled) this.onError(lateResult(command));
    return entry as Entry<Content>;
  }

  begin(claim: Command): Promise<Entry<Content> | Transaction<Tx>> {
    return this.#persist((slot) => slot.begin!(this.order(claim))) as Promise<Entry<Content> | Transaction<Tx>>;
  }

  /** Renews the lease while `work` runs. If the request is cut off, the renewals stop with it. */
  async holdDuring<Result>(work: () => Promise<Result>): Promise<Result> {
    const timer = setInterval(() => void this.ask({ command: "renew" }), this.renewEveryMs);
    try {
      return await work();
    } finally {
      clearInterval(timer);
    }
  }

  async #persist<Result>(step: (slot: Slot<Tx>) => Promise<Result>): Promise<Result | Entry> {
    for (let retries = 0; ; retries++) {
      try {
        return await step(await this.#slot);
      } catch (error) {
        const isOverloaded = Boolean((error as { overloaded?: boolean } | undefined)?.overloaded);
        const delay = decide((policy) => policy.orderRetryDelay(retries, isOverloaded));
        if (delay === undefined) {
          this.onError(error);
          return {};
        }
        await sleep(delay);
      }
    }
  }
}

function lateResult(command: Command): Error {
  const result = "standing" in command ? command.standing : undefined;
  return new Error(`resilient-fetch: a late result (${result}) was not recorded, as its key was settled or taken over`);
}

/** An error that has no caller to be thrown to goes to `onError`, or else to the log. */
export function errorListener(onError: ErrorListener = console.error): ErrorListener {
  return (error) => notify(onError, error);
}
