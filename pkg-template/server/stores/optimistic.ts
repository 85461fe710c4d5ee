// Orders on a store that locks nothing: read, ask the policy, and write only if the record is still as it was read.

import type { Order, Timeouts, StreamOrder, StreamStep } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import type { Entry, StreamEntry, StreamSlot } from "../store.js";
import { type Deadline, within } from "../waiting.js";
import { judge, type Sighting, type Write } from "./rows.js";
import { judgeStream } from "./stream-rows.js";

export const mayRaceAgain = (lost: number): boolean => decide((policy) => policy.mayRaceAgain(lost));

export const keptChanging = (): Error =>
  new Error("resilient-fetch: a record in the ledger kept changing, or the store hides it or ignores writes");

/** One key's row. */
export interface RowAccess<Seen extends Sighting> {
  /** Most keys are new, and are then changed by their own run alone. Acting on a guess saves each order a read. */
  guess(order: Order): Seen | undefined;
  read(): Promise<Seen>;
  /** Says whether the row was still as it was seen. */
  write(seen: Seen, write: Write, order: Order): Promise<boolean>;
}

export interface Done {
  readonly entry: Entry;
  readonly isChanged: boolean;
}

export async function changeRow<Seen extends Sighting>(
  row: RowAccess<Seen>,
  order: Order,
  body?: Bytes,
): Promise<Done> {
  for (let lost = 0, guess = row.guess(order); lost === 0 || mayRaceAgain(lost); lost++, guess = undefined) {
    const seen = guess ?? (await row.read());
    const { entry, write } = judge(seen, order, body);
    if (write.kind === "none" ? !guess : await row.write(seen, write, order)) {
      return { entry, isChanged: write.kind !== "none" };
    }
  }
  throw keptChanging();
}

/** Gives up on the store in time. `reach` lends the row, which may itself take a wait. */
export function changeRowInTime<Seen extends Sighting>(
  reach: (use: (row: RowAccess<Seen>) => Promise<Entry>) => Promise<Entry>,
  { timeouts, awaited }: { timeouts: Timeouts; awaited: string },
  order: Order,
  body?: Bytes,
): Promise<Entry> {
  const isFinish = order.command === "finish";
  return within(isFinish ? timeouts.longMs : timeouts.shortMs, awaited, (deadline) =>
    reach(async (row) => {
      // A result is worth recording however late.
      if (deadline.hasPassed && !isFinish) return {};
      const { entry, isChanged } = await changeRow(row, order, body);
      // Nobody is left to run the work, so the key must go back to what it was.
      if (deadline.hasPassed && order.command === "claim" && isChanged) {
        const standing = entry.finding === "granted" ? "released" : "doubtful";
        const content = entry.content as object | undefined;
        await changeRow(row, { ...order, command: "finish", standing, content });
      }
      return entry;
    }),
  );
}

/** What a store saw of a stream. */
export interface StreamSighting {
  /** JSON. */
  readonly record: string | undefined;
  /** The store's clock, less `performance.now()`. It errs towards the past. */
  readonly skew: number;
  readonly stored?: Bytes | undefined;
}

export abstract class OptimisticStream implements StreamSlot {
  /** A record is mostly changed by its producer alone. Acting on this guess saves each batch a read. */
  #expected: StreamSighting | undefined;

  protected abstract read(order: StreamOrder): Promise<StreamSighting>;

  /** Gives the store's time if the record was still `seen`. Only a producer has a `batch`, which may be empty. */
  protected abstract write(
    seen: string | undefined,
    record: string,
    step: StreamStep,
    batch: Bytes | undefined,
  ): Promise<number | undefined>;

  async carryOut(order: StreamOrder, batch: Bytes | undefined, deadline: Deadline): Promise<StreamEntry> {
    let guess = order.command.kind === "append" ? this.#expected : undefined;
    for (let lost = 0; mayRaceAgain(lost) && !deadline.hasPassed; lost++, guess = undefined) {
      const seen = guess ?? (await this.read(order));
      const step = judgeStream(seen.record, order, Math.floor(seen.skew + performance.now()));
      if (step.write ? await this.#put(seen, step, batch) : !guess) {
        return { view: step.view, stored: step.write === "clear" ? undefined : seen.stored };
      }
    }
    throw keptChanging();
  }

  async #put(seen: StreamSighting, step: StreamStep, batch: Bytes | undefined): Promise<boolean> {
    const record = JSON.stringify(step.view.record);
    const now = await this.write(seen.record, record, step, batch);
    if (now !== undefined) this.#expected = { record, skew: now - performance.now() };
    return now !== undefined;
  }
}
