import type { Row } from "../generated/edge.js";
import { type Bytes, pack, unpack } from "../server/bytes.js";
import { decide } from "../server/core.js";
import type { KeyedOrder, KeyedStreamOrder } from "../server/stores/durable-object.js";
import { judgeStream, SqlStreams, STREAM_TABLES, streamLimits } from "../server/stores/stream-rows.js";
import { type ObjectState, type SqlValue, wakeBy } from "./platform.js";

/** What is kept with a row. */
interface Kept {
  /** JSON. */
  readonly content: string | null;
  readonly body: ArrayBuffer | null;
}

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS ledger (
    key TEXT PRIMARY KEY, version INTEGER NOT NULL, standing TEXT NOT NULL, fingerprint TEXT NOT NULL,
    token TEXT NOT NULL, busy_until REAL NOT NULL, expires_at REAL NOT NULL, content TEXT, body BLOB
  );
  CREATE INDEX IF NOT EXISTS ledger_by_expiry ON ledger (expires_at)`;

const SWEEP = "DELETE FROM ledger WHERE key IN (SELECT key FROM ledger WHERE expires_at <= ? LIMIT ?)";

/** The Durable Object behind `idempotent`, `resumable` and `consumeBatch`. Export it, and bind it as a SQLite class. */
export class JobLedger {
  readonly #state: ObjectState;
  /** A look-up alone must not leave a database behind. */
  #hasTable: boolean;
  /** Streams have books, and so objects, of their own. */
  #hasStreams: boolean;
  readonly #streams = new SqlStreams((query, ...values) =>
    this.#query(query, ...values.map((value) => (typeof value === "object" ? value.buffer : value))),
  );

  constructor(state: ObjectState, _env?: unknown) {
    this.#state = state;
    this.#hasTable = this.#query("SELECT 1 FROM sqlite_master WHERE name = 'ledger'").length > 0;
    this.#hasStreams = this.#query("SELECT 1 FROM sqlite_master WHERE name = 'resilient_fetch_events'").length > 0;
  }

  async fetch(request: Request): Promise<Response> {
    const [order, body] = await unpack<KeyedOrder | KeyedStreamOrder>(request);
    if (order.command === "stream") return this.#carryOutStream(order, body);
    const { key } = order;
    // Nothing is awaited between the read and the write, and the answer leaves only once the write is durable.
    const [stored] = this.#hasTable ? this.#query<Row & Kept>("SELECT * FROM ledger WHERE key = ?", key) : [];
    const { receipt, change } = decide((policy) => policy.ledgerStep(stored, order, Date.now()));
    switch (change.kind) {
      case "replace": {
        const content = order.content ? JSON.stringify(order.content) : null;
        await this.#put({ ...change.row, key, content, body: body.buffer });
        return new Response(pack(receipt, undefined));
      }
      case "update":
        await this.#put({ ...stored, ...change.row, key });
        break;
      case "delete":
        this.#query("DELETE FROM ledger WHERE key = ?", key);
    }
    const content: unknown = stored?.content ? JSON.parse(stored.content) : undefined;
    return new Response(pack({ ...receipt, content }, stored?.body));
  }

  /** Deletes a batch of what has expired. */
  async alarm(): Promise<void> {
    if (!this.#hasTable && !this.#hasStreams) return;
    const { storage } = this.#state;
    const batch = decide((policy) => policy.sweepBatch());
    if (this.#hasStreams) this.#streams.sweep(Date.now(), streamLimits().sweepBatch);
    else this.#query(SWEEP, Date.now(), batch);
    const table = this.#hasStreams ? "resilient_fetch_streams" : "ledger";
    const { first } = this.#query<{ first: number | null }>(`SELECT min(expires_at) AS first FROM ${table}`)[0]!;
    if (first !== null) return storage.setAlarm(decide((policy) => policy.nextSweep(first, Date.now())));
    this.#hasTable = this.#hasStreams = false;
    await this.#state.blockConcurrencyWhile(() => storage.deleteAll());
  }

  async #carryOutStream({ key, stream }: KeyedStreamOrder, batch: Bytes): Promise<Response> {
    const now = Date.now();
    const step = this.#hasStreams ? this.#streams.judge(key, stream, now) : judgeStream(undefined, stream, now);
    if (step.write && !this.#hasStreams) this.#query(STREAM_TABLES);
    if (step.write) this.#hasStreams = true;
    const { view, stored } = this.#state.storage.transactionSync(() =>
      this.#streams.carryOut(key, step, stream, batch),
    );
    if (step.write) await wakeBy(this.#state, view.record!.expires_at);
    return new Response(pack(view, stored));
  }

  async #put(row: Row & Partial<Kept> & { key: string }): Promise<void> {
    if (!this.#hasTable) this.#query(SCHEMA);
    this.#hasTable = true;
    const columns = Object.keys(row);
    const places = columns.map(() => "?");
    this.#query(`INSERT OR REPLACE INTO ledger (${columns.join()}) VALUES (${places.join()})`, ...Object.values(row));
    await wakeBy(this.#state, row.expires_at);
  }

  #query<Result>(query: string, ...bindings: SqlValue[]): Result[] {
    return this.#state.storage.sql.exec(query, ...bindings).toArray() as Result[];
  }
}
