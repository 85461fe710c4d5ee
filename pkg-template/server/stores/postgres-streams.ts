// One stream on PostgreSQL. Its record is written only if it is still as it was seen, in one statement with its batch.

import type { StreamOrder, StreamStep } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import type { Place, StreamEntry, StreamSlot } from "../store.js";
import type { Deadline } from "../waiting.js";
import { Carpool } from "./carpool.js";
import { type PgPool, type PgResult, Session } from "./postgres-session.js";
import { readStreams, START_STREAM, STREAM_TABLES, SWEEP_STREAMS, updateStreams } from "./postgres-sql.js";
import { mayRaceAgain, Sweeper } from "./rows.js";
import { judgeStream, streamLimits } from "./stream-rows.js";

type Row = Record<string, unknown>;

interface Sighting {
  /** JSON. */
  readonly record: string | undefined;
  /** The database's clock, less `performance.now()`. It errs towards the past. */
  readonly skew: number;
}

/** What all streams on one pool share. */
export class PostgresStreams {
  readonly pool: PgPool;
  readonly sweeper: Sweeper = new Sweeper(() => streamLimits().sweepBatch);
  readonly reads: Carpool<unknown[], Row | undefined> = new Carpool();
  /** Only producers' writes go together. No two processes then lock the same pair of rows, so none can deadlock. */
  readonly appends: Carpool<unknown[], Row | undefined> = new Carpool();

  constructor(pool: PgPool) {
    this.pool = pool;
  }
}

export class PostgresStream implements StreamSlot {
  readonly #shared: PostgresStreams;
  readonly #id: string;
  readonly #place: Place;
  /** A record is mostly changed by its producer alone. Acting on this guess saves each batch a read. */
  #expected: Sighting | undefined;

  constructor(shared: PostgresStreams, id: string, place: Place) {
    this.#shared = shared;
    this.#id = id;
    this.#place = place;
  }

  async carryOut(order: StreamOrder, batch: Bytes | undefined, deadline: Deadline): Promise<StreamEntry> {
    let guess = order.command.kind === "append" ? this.#expected : undefined;
    for (let lost = 0; mayRaceAgain(lost) && !deadline.hasPassed; lost++, guess = undefined) {
      const seen: Sighting & { stored?: Bytes | undefined } = guess ?? (await this.#read(order));
      const step = judgeStream(seen.record, order, Math.floor(seen.skew + performance.now()));
      if (step.write ? !(await this.#write(seen, step, batch)) : guess) continue;
      if (step.write !== "clear") return { view: step.view, stored: seen.stored };
      const sweep = async (most: number): Promise<number> => (await this.#query(SWEEP_STREAMS, [most])).rowCount;
      void this.#shared.sweeper.runIfDue(sweep, this.#place.onError);
      return { view: step.view };
    }
    throw new Error("resilient-fetch: a stream's record kept changing, or the database hides it from this role");
  }

  async #read({ after }: StreamOrder): Promise<Sighting & { stored: Bytes | undefined }> {
    const asked = [this.#id, after ?? null, streamLimits().readBatch];
    const row = (await this.#shared.reads.ride(asked, (all) => this.#rowsFor(readStreams(all.length), all)))!;
    const stored = row["stored"] ? new Uint8Array(row["stored"] as Uint8Array) : undefined;
    return { record: (row["record"] as string | null) ?? undefined, skew: skewOf(row), stored };
  }

  /** Only a producer has a `batch`, which may be empty. */
  async #write(seen: Sighting, { view, write }: StreamStep, batch: Bytes | undefined): Promise<boolean> {
    const { ending, expires_at, events } = view.record!;
    const record = JSON.stringify(view.record);
    const expiry = decide((policy) => policy.indexedExpiry(expires_at, !!ending));
    const start = [this.#id, record, expiry, seen.record ?? null];
    const values = [...start, events, write === "add" ? batch : null];
    const update = (all: unknown[][]): Promise<(Row | undefined)[]> => this.#rowsFor(updateStreams(all.length), all);
    let written: Row | undefined;
    if (write === "clear") [written] = await this.#rowsFor(START_STREAM, [start]);
    else if (batch) written = await this.#shared.appends.ride(values, update);
    else [written] = await update([values]);
    if (written) this.#expected = { record, skew: skewOf(written) };
    return written !== undefined;
  }

  /** The row that a statement gives for each list of values, where it gives one. */
  async #rowsFor(text: string, lists: unknown[][]): Promise<(Row | undefined)[]> {
    const { rows } = await this.#query(text, lists.flat());
    return lists.map((_, seat) => rows.find((row) => row["seat"] === `${seat}`));
  }

  async #query(text: string, values: unknown[]): Promise<PgResult> {
    const session = new Session(await this.#shared.pool.connect(), this.#place.patience!.lastMs);
    return session.use(STREAM_TABLES, () => session.query(text, values));
  }
}

function skewOf(row: Row): number {
  return Number(row["now"]) - performance.now();
}
