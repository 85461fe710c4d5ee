// What the stores share of streams: asking the policy about a record, and the tables on both kinds of SQLite.

import { concat } from "../../driver/body.js";
import type { StreamOrder, StreamRecord, StreamStep } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import type { StreamEntry } from "../store.js";

/** `stored` is the record's JSON, and `now` is by the store's clock. */
export function judgeStream(stored: string | undefined, order: StreamOrder, now: number): StreamStep {
  const record = stored === undefined ? undefined : (JSON.parse(stored) as StreamRecord);
  return decide((policy) => policy.streamStep(record, order, now));
}

/** The most batches that one read gives, and the most streams that one sweep deletes. */
export const streamLimits = (): { readBatch: number; sweepBatch: number } => decide((policy) => policy.streamLimits());

export const STREAM_TABLES: string = `CREATE TABLE IF NOT EXISTS resilient_fetch_streams (
  id TEXT PRIMARY KEY,
  record TEXT NOT NULL,
  expires_at REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS resilient_fetch_streams_by_expiry ON resilient_fetch_streams (expires_at);
CREATE TABLE IF NOT EXISTS resilient_fetch_events (
  id TEXT NOT NULL,
  last_event INTEGER NOT NULL,
  part INTEGER NOT NULL,
  bytes BLOB NOT NULL,
  PRIMARY KEY (id, last_event, part)
);
`;

const READ = "SELECT record FROM resilient_fetch_streams WHERE id = ?";
const PUT = "INSERT OR REPLACE INTO resilient_fetch_streams (id, record, expires_at) VALUES (?, ?, ?)";
const ADD = "INSERT INTO resilient_fetch_events (id, last_event, part, bytes) VALUES (?, ?, ?, ?)";
const CLEAR = "DELETE FROM resilient_fetch_events WHERE id = ?";
const READ_EVENTS = `SELECT bytes FROM resilient_fetch_events WHERE id = ? AND last_event IN
  (SELECT last_event FROM resilient_fetch_events WHERE id = ? AND last_event > ? AND part = 0 ORDER BY last_event LIMIT ?)
  ORDER BY last_event, part`;
const EXPIRED = "SELECT id FROM resilient_fetch_streams WHERE expires_at <= ? ORDER BY expires_at LIMIT ?";
const DELETE = "DELETE FROM resilient_fetch_streams WHERE id = ?";

/** A Durable Object's row holds 2 MB, and one event may be larger. */
const PART_BYTES = 1 << 20;

export type Query = <Row>(sql: string, ...values: (string | number | Bytes)[]) => Row[];

/** The caller makes each change one transaction. */
export class SqlStreams {
  readonly #query: Query;

  constructor(query: Query) {
    this.#query = query;
  }

  judge(id: string, order: StreamOrder, now: number): StreamStep {
    return judgeStream(this.#query<{ record: string }>(READ, id)[0]?.record, order, now);
  }

  /** Makes the step's change, and reads what the order asks for. */
  carryOut(id: string, { view, write }: StreamStep, { after }: StreamOrder, batch?: Bytes): StreamEntry {
    const { record } = view;
    if (write) this.#query(PUT, id, JSON.stringify(record), record!.expires_at);
    if (write === "clear") this.#query(CLEAR, id);
    const parts = write === "add" ? Math.ceil(batch!.length / PART_BYTES) : 0;
    for (let part = 0; part < parts; part++) {
      this.#query(ADD, id, record!.events, part, batch!.slice(part * PART_BYTES, (part + 1) * PART_BYTES));
    }
    if (after === undefined || !record || after >= record.events) return { view };
    const rows = this.#query<{ bytes: ArrayBuffer }>(READ_EVENTS, id, id, after, streamLimits().readBatch);
    return { view, stored: concat(rows.map(({ bytes }) => new Uint8Array(bytes))) };
  }

  /** Says how many streams it deleted. */
  sweep(now: number, batch: number): number {
    const expired = this.#query<{ id: string }>(EXPIRED, now, batch);
    for (const { id } of expired) for (const statement of [CLEAR, DELETE]) this.#query(statement, id);
    return expired.length;
  }
}
