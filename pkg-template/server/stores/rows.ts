// What the stores share: asking the policy about a row, and knowing when to sweep.

import type { Order, Row } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import type { Entry } from "../store.js";

export interface StoredRow extends Row {
  /** JSON. */
  readonly content: string | null;
  readonly body: Bytes | null;
}

/** What a store saw of a key. */
export interface Sighting {
  readonly stored: StoredRow | undefined;
  /** By the store's clock. */
  readonly now: number;
  /** Whether another run's transaction had the key, just before the row was read. */
  readonly isLocked: boolean;
}

export type Write = { readonly kind: "none" } | { readonly kind: "delete" } | { kind: "put"; row: StoredRow };

export function judge({ stored, now, isLocked }: Sighting, order: Order, body?: Bytes): { entry: Entry; write: Write } {
  const row = stored && { ...stored, content: undefined, body: undefined };
  const { receipt, change } = decide((policy) => policy[isLocked ? "stepWhileLocked" : "ledgerStep"](row, order, now));
  if (change.kind === "replace") {
    const content = order.content ? JSON.stringify(order.content) : null;
    return { entry: receipt, write: { kind: "put", row: { ...change.row, content, body: body ?? null } } };
  }
  const content: unknown = stored?.content ? JSON.parse(stored.content) : undefined;
  const entry = { ...receipt, content, body: stored?.body ?? undefined };
  return { entry, write: change.kind === "update" ? { kind: "put", row: { ...stored!, ...change.row } } : change };
}

export const mayRaceAgain = (lost: number): boolean => decide((policy) => policy.mayRaceAgain(lost));

/** Deletes expired rows beside claims, so that there is no job to schedule. */
export class Sweeper {
  readonly #batch: () => number;
  #dueAt = -Infinity;

  constructor(batch: () => number = () => decide((policy) => policy.sweepBatch())) {
    this.#batch = batch;
  }

  /** `sweep` deletes at most `batch` rows, and says how many. */
  async runIfDue(
    sweep: (batch: number) => number | Promise<number>,
    onError: (error: unknown) => unknown,
  ): Promise<void> {
    if (performance.now() < this.#dueAt) return;
    this.#dueAt = Infinity;
    let deleted = 0;
    try {
      deleted = await sweep(this.#batch());
    } catch (error) {
      onError(error);
    }
    this.#dueAt = performance.now() + decide((policy) => policy.restAfterSweep(deleted, this.#batch()));
  }
}
