// One request's side of a stream's record, on any store.

import type { Pace, Timeouts, StreamOrder } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { IdempotentOptions } from "../options.js";
import { type ErrorListener, errorListener } from "../ledger-link.js";
import type { Ledger, StreamEntry, StreamSlot } from "../store.js";
import { within } from "../waiting.js";

export class StreamLink {
  /** Names the run that this request may start. It is in every event, so it is short. */
  readonly run: string = crypto.randomUUID().slice(-12);
  readonly settings: IdempotentOptions<never>;
  readonly pace: Pace;
  readonly onError: ErrorListener;
  readonly #slot: Promise<StreamSlot>;
  readonly #timeoutMs: number;
  /** An order that was given up on may still be under way. */
  #latest: Promise<unknown> | undefined;
  #isFailing = false;

  constructor(
    ledger: Ledger,
    settings: IdempotentOptions<never>,
    { key, timeouts }: { key: string; timeouts: Timeouts },
  ) {
    this.settings = settings;
    this.pace = ledger.pace;
    this.onError = errorListener(settings.onError);
    this.#timeoutMs = timeouts.shortMs;
    this.#slot = ledger.openStream({ book: ["stream", settings.scope], key, timeouts, onError: this.onError });
  }

  /** Gives nothing if the store failed. `onError` hears of each outage once. */
  async ask(order: StreamOrder, batch?: Bytes): Promise<StreamEntry | undefined> {
    try {
      const slot = await this.#slot;
      const entry = await within(this.#timeoutMs, "the ledger", (deadline) => {
        return (this.#latest = slot.carryOut(order, batch, deadline));
      });
      this.#isFailing = false;
      return entry;
    } catch (error) {
      if (!this.#isFailing) this.onError(error);
      this.#isFailing = true;
      return undefined;
    }
  }

  /** Gives the order once the last has landed or failed, however late. */
  async askAfterwards(order: StreamOrder): Promise<void> {
    await Promise.allSettled([this.#latest]);
    await this.ask(order);
  }
}
