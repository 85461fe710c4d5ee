// One stream on PostgreSQL. Its record is written only if it is still as it was seen, in one statement with its batch.

import type { StreamOrder, StreamStep } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { Place, StreamEntry, StreamSlot } from "../store.js";
import type { Deadline } from "../waiting.js";
import { type PgPool, Session } from "./postgres-session.js";
import { READ_STREAM, STREAM_TABLES, SWEEP_STREAMS, writeStream } from "./postgres-sql.js";
import type { Sweeper } from "./rows.js";
import { judgeStream, streamLimits } from "./stream-rows.js";

interface Sighting {
  /** JSON. */
  readonly record: string | undefined;
  /** The database's clock, less `performance.now()`. It errs towards the past. */
  readonly skew: number;
}

const MOST_RACES = 20;
/** A running stream's indexed column changes only this often, so that most updates touch no index. */
const EXPIRY_STEP_MS = 60_000;

export class PostgresStream implements StreamSlot {
  readonly #pool: PgPool;
  readonly #sweeper: Sweeper;
  readonly #id: string;
  readonly #place: Place;
  /** A record is mostly changed by its producer alone. Acting on this guess saves each batch a read. */
  #expected: Sighting | undefined;

  constructor(pool: PgPool, sweeper: Sweeper, id: string, place: Place) {
    this.#pool = pool;
    this.#sweeper = sweeper;
    this.#id = id;
    this.#place = place;
  }

  async carryOut(order: StreamOrder, batch: Bytes | undefined, deadline: Deadline): Promise<StreamEntry> {
    const entry = await this.#withSession(async (session) => {
      let guess = order.command.kind === "append" ? this.#expected : undefined;
      for (let tries = 0; tries < MOST_RACES && !deadline.hasPassed; tries++, guess = undefined) {
        const seen: Sighting & { stored?: Bytes | undefined } = guess ?? (await this.#read(session, order));
        const step = judgeStream(seen.record, order, Math.floor(seen.skew + performance.now()));
        if (step.write ? !(await this.#write(session, seen, step, batch)) : guess) continue;
        if (step.write !== "clear") return { view: step.view, stored: seen.stored };
        this.#sweep();
        return { view: step.view };
      }
      return undefined;
    });
    if (!entry)
      throw new Error("resilient-fetch: a stream's record kept changing, or the database hides it from this role");
    return entry;
  }

  async #read(session: Session, { after }: StreamOrder): Promise<Sighting & { stored: Bytes | undefined }> {
    const row = (await session.query(READ_STREAM, [this.#id, after ?? null, streamLimits().readBatch])).rows[0]!;
    const stored = row["stored"] ? new Uint8Array(row["stored"] as Uint8Array) : undefined;
    return { record: (row["record"] as string | null) ?? undefined, skew: skewOf(row), stored };
  }

  async #write(session: Session, seen: Sighting, { view, write }: StreamStep, batch?: Bytes): Promise<boolean> {
    const { ending, expires_at, events } = view.record!;
    const [record, step] = [JSON.stringify(view.record), ending ? 1 : EXPIRY_STEP_MS];
    const values: unknown[] = [this.#id, record, Math.ceil(expires_at / step) * step];
    if (seen.record !== undefined) values.push(seen.record);
    if (write === "add") values.push(events, batch);
    const [written] = (await session.query(writeStream(seen.record === undefined ? "new" : write!), values)).rows;
    if (written) this.#expected = { record, skew: skewOf(written) };
    return written !== undefined;
  }

  async #withSession<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = new Session(await this.#pool.connect(), this.#place.patience!.lastMs);
    return session.use(STREAM_TABLES, () => work(session));
  }

  #sweep(): void {
    const sweep = (batch: number): Promise<number> =>
      this.#withSession(async (session) => (await session.query(SWEEP_STREAMS, [batch])).rowCount);
    void this.#sweeper.runIfDue(sweep, this.#place.onError);
  }
}

function skewOf(row: Record<string, unknown>): number {
  return Number(row["now"]) - performance.now();
}
