// One stream on PostgreSQL. Its record is written only if it is still as it was seen, in one statement with its batch.

import type { StreamOrder, StreamStep } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import type { Place } from "../store.js";
import { Batcher } from "./batcher.js";
import { fromBase64 } from "./binary.js";
import { OptimisticStream, type StreamSighting } from "./optimistic.js";
import type { PostgresDatabase } from "./postgres-database.js";
import type { PgResult, PgRow } from "./postgres-session.js";
import type { Statements } from "./postgres-sql.js";
import { Sweeper } from "./rows.js";
import { streamLimits } from "./stream-rows.js";

type Statement = (sql: Statements, count: number) => string;

/** What all streams of one ledger share. */
export class PostgresStreams {
  readonly database: PostgresDatabase;
  readonly sweeper: Sweeper = new Sweeper(() => streamLimits().sweepBatch);
  readonly reads: Batcher<unknown[], PgRow | undefined> = new Batcher();
  /** Only producers' writes go together. No two processes then lock the same pair of rows, so none can deadlock. */
  readonly appends: Batcher<unknown[], PgRow | undefined> = new Batcher();

  constructor(database: PostgresDatabase) {
    this.database = database;
  }
}

export class PostgresStream extends OptimisticStream {
  readonly #shared: PostgresStreams;
  readonly #id: string;
  readonly #place: Place;

  constructor(shared: PostgresStreams, id: string, place: Place) {
    super();
    this.#shared = shared;
    this.#id = id;
    this.#place = place;
  }

  protected async read({ after }: StreamOrder): Promise<StreamSighting> {
    const asked = [this.#id, after ?? null, streamLimits().readBatch];
    const send = (all: unknown[][]) => this.#rowsFor((sql, count) => sql.readStreams(count), all);
    const { record, now, stored } = (await this.#shared.reads.add(asked, send))!;
    const skew = Number(now) - performance.now();
    return { record: record ?? undefined, skew, stored: stored ? fromBase64(stored) : undefined };
  }

  protected async write(
    seen: string | undefined,
    record: string,
    { view, write }: StreamStep,
    batch: Bytes | undefined,
  ): Promise<number | undefined> {
    const { ending, expires_at, events } = view.record!;
    const start = [this.#id, record, decide((policy) => policy.indexedExpiry(expires_at, !!ending)), seen ?? null];
    const values = [...start, events, write === "add" ? batch : null];
    const update = (all: unknown[][]) => this.#rowsFor((sql, count) => sql.updateStreams(count), all);
    let written: PgRow | undefined;
    if (write === "clear") [written] = await this.#rowsFor((sql) => sql.startStream, [start]);
    else if (batch) written = await this.#shared.appends.add(values, update);
    else [written] = await update([values]);
    if (written && write === "clear") this.#sweep();
    return written && Number(written["now"]);
  }

  #sweep(): void {
    const sweep = async (most: number) => (await this.#query((sql) => sql.sweepStreams, [[most]])).rowCount;
    void this.#shared.sweeper.runIfDue(sweep, this.#place.onError);
  }

  /** The row that a statement gives for each list of values, where it gives one. */
  async #rowsFor(statement: Statement, lists: unknown[][]): Promise<(PgRow | undefined)[]> {
    const { rows } = await this.#query(statement, lists);
    return lists.map((_, place) => rows.find((row) => row["place"] === `${place}`));
  }

  #query(statement: Statement, lists: unknown[][]): Promise<PgResult> {
    const { lastMs } = this.#place.timeouts!;
    return this.#shared.database.use(lastMs, ({ run, sql }) => run(statement(sql, lists.length), lists.flat()));
  }
}
