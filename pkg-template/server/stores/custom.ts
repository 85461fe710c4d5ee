// A ledger on a `LedgerStore`. A key or a stream is one record, and an answer or a batch of events is one chunk.

import { callerMistake } from "../../core/mistake.js";
import { concat } from "../../driver/body.js";
import type { Order, StreamOrder, StreamStep } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import { type Access, idOf, isHash, type Ledger, type Position, type Slot, type StoredRow } from "../store.js";
import { within } from "../waiting.js";
import { openKeyOf } from "./columns.js";
import type { LedgerStore } from "./ledger-store.js";
import { changeRowInTime, OptimisticStream, type RowAccess, type StreamSighting } from "./optimistic.js";
import { inScope, type Sighting, type Write } from "./rows.js";
import { streamLimits } from "./stream-rows.js";

const METHODS = ["read", "write", "remove", "list"] as const;
const BODY_CHUNK = 1;

/** A ledger on any database that has the four methods of a `LedgerStore`. It has no transactions. */
export function customLedger(store: LedgerStore): Ledger<never> {
  const missing = METHODS.find((name) => typeof store?.[name] !== "function");
  if (missing) throw callerMistake(`customLedger takes a store with a method "${missing}"`);
  return ledgerOn(store, "the ledger's store");
}

/** `awaited` names the store in an error. */
export function ledgerOn(store: LedgerStore, awaited: string): Ledger<never> {
  const clock = new StoreClock();
  function slotOf(id: string, { timeouts }: Access): Slot<never> {
    const row = new RecordRow(store, clock, id);
    return {
      carryOut: (order, body) =>
        changeRowInTime<Seen>((use) => use(row), { timeouts: timeouts!, awaited }, order, body),
    };
  }
  return {
    hasTransactions: false,
    pace: "brisk",
    open: async (place) => slotOf(await idOf(place), place),
    openStream: async (place) => new RecordStream(store, await idOf(place)),
    openListed: (id, access) => (isHash(id) ? slotOf(id, access) : undefined),
    async listOpen({ after, limit, scope }, { timeouts }) {
      const { now, records } = await within(timeouts!.longMs, awaited, () => store.list(sortKey(after), limit));
      const keys = records.map(({ listedAs, value }) => openKeyOf(idListedAs(listedAs), rowIn(value), timeOf(now)));
      return inScope(keys, scope);
    },
    ageMs: (place) =>
      store.ageMs ? within(place.timeouts!.shortMs, awaited, async () => store.ageMs!(await idOf(place))) : Infinity,
  };
}

const sortKey = ({ startedAt, id }: Position): string => `${`${startedAt}`.padStart(16, "0")}.${id}`;

export const idListedAs = (listedAs: string): string => listedAs.slice(listedAs.indexOf(".") + 1);

const rowIn = (value: string, chunks: readonly Uint8Array[] = []): StoredRow => ({
  ...(JSON.parse(value) as StoredRow),
  body: chunks.length > 0 ? concat(chunks) : null,
});

/** With no clock, every lease and key would seem to be over. */
function timeOf(now: number): number {
  if (!Number.isFinite(now)) throw callerMistake('a store must give "now", in epoch milliseconds, with each result');
  return Math.floor(now);
}

/** An estimate of the store's clock, so that a write need not read it first. */
class StoreClock {
  #skew: number | undefined;

  now(): number {
    return Math.floor(this.#skew === undefined ? Date.now() : this.#skew + performance.now());
  }

  set(now: number): void {
    this.#skew = timeOf(now) - performance.now();
  }
}

interface Seen extends Sighting {
  readonly value: string | undefined;
}

class RecordRow implements RowAccess<Seen> {
  readonly #store: LedgerStore;
  readonly #clock: StoreClock;
  readonly #id: string;
  #written: Pick<Seen, "stored" | "value"> | undefined;

  constructor(store: LedgerStore, clock: StoreClock, id: string) {
    this.#store = store;
    this.#clock = clock;
    this.#id = id;
  }

  guess({ command }: Order): Seen | undefined {
    const expected = this.#written ?? (command === "claim" ? { stored: undefined, value: undefined } : undefined);
    return expected && { ...expected, now: this.#clock.now(), isLocked: false };
  }

  async read(): Promise<Seen> {
    const { now, value, chunks } = await this.#store.read(this.#id, { after: 0, limit: 1 });
    this.#clock.set(now);
    const stored = value ? rowIn(value, chunks) : undefined;
    return { stored, value: value ?? undefined, now: timeOf(now), isLocked: false };
  }

  async write(seen: Seen, write: Write, { command }: Order): Promise<boolean> {
    this.#written = undefined;
    if (write.kind !== "put") return (await this.#store.remove(this.#id, seen.value!)).written === true;
    const { body, ...row } = write.row;
    const value = JSON.stringify(row);
    const isNewBody = body !== (seen.stored?.body ?? null);
    const sentAt = performance.now();
    const { now, written } = await this.#store.write(this.#id, seen.value, {
      value,
      expiresAt: Math.ceil(row.expires_at),
      listedAs: row.started_at === undefined ? undefined : sortKey({ startedAt: row.started_at, id: this.#id }),
      clear: isNewBody && !!seen.stored?.body,
      chunk: isNewBody && body?.length ? { number: BODY_CHUNK, bytes: body } : undefined,
    });
    this.#clock.set(now);
    if (written !== true) return false;
    this.#written = { stored: write.row, value };
    // A claim may be repeated, and a run's other orders come soon after one that set the clock.
    const answeredAt = seen.now + performance.now() - sentAt;
    return command !== "claim" || !!seen.stored || !decide((policy) => policy.wasMistimed(seen.now, answeredAt, now));
  }
}

class RecordStream extends OptimisticStream {
  readonly #store: LedgerStore;
  readonly #id: string;

  constructor(store: LedgerStore, id: string) {
    super();
    this.#store = store;
    this.#id = id;
  }

  protected async read({ after }: StreamOrder): Promise<StreamSighting> {
    const limit = after === undefined ? 0 : streamLimits().readBatch;
    const { now, value, chunks } = await this.#store.read(this.#id, { after: after ?? 0, limit });
    return { record: value ?? undefined, skew: timeOf(now) - performance.now(), stored: concat(chunks) };
  }

  protected async write(
    seen: string | undefined,
    value: string,
    { view, write }: StreamStep,
    batch: Bytes | undefined,
  ): Promise<number | undefined> {
    const { events, expires_at } = view.record!;
    const { now, written } = await this.#store.write(this.#id, seen, {
      value,
      expiresAt: Math.ceil(expires_at),
      listedAs: undefined,
      clear: write === "clear",
      chunk: write === "add" ? { number: events, bytes: batch! } : undefined,
    });
    return written === true ? timeOf(now) : undefined;
  }
}
