import type { Row } from "../generated/edge.js";
import { pack, unpack } from "../server/bytes.js";
import { decide } from "../server/core.js";
import type { KeyedOrder } from "../server/stores/durable-object.js";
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

/** The Durable Object behind `idempotent` and `consumeBatch`. Export it, and bind it as a SQLite class. */
export class JobLedger {
  readonly #state: ObjectState;
  /** A look-up alone must not leave a database behind. */
  #hasTable: boolean;

  constructor(state: ObjectState, _env?: unknown) {
    this.#state = state;
    this.#hasTable = this.#query("SELECT 1 FROM sqlite_master WHERE name = 'ledger'").length > 0;
  }

  async fetch(request: Request): Promise<Response> {
    const [order, body] = await unpack<KeyedOrder>(request);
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
    if (!this.#hasTable) return;
    const { storage } = this.#state;
    const batch = decide((policy) => policy.sweepBatch());
    this.#query(SWEEP, Date.now(), batch);
    const { first } = this.#query<{ first: number | null }>("SELECT min(expires_at) AS first FROM ledger")[0]!;
    if (first !== null) return storage.setAlarm(decide((policy) => policy.nextSweep(first, Date.now())));
    this.#hasTable = false;
    await this.#state.blockConcurrencyWhile(() => storage.deleteAll());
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
