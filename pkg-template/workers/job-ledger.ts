import { pack, unpack } from "./bytes.js";
import { edgeCore } from "./core.js";
import type { Order } from "./ledger-link.js";
import { type ObjectState, type SqlValue, wakeBy } from "./platform.js";

type Row = Record<string, SqlValue>;

interface Step {
  readonly finding: string;
  readonly waitMs: number;
  readonly put?: Row;
  readonly keepsContent?: boolean;
  readonly deletes?: true;
}

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS ledger (
    key TEXT PRIMARY KEY, version INTEGER NOT NULL, standing TEXT NOT NULL, fingerprint TEXT NOT NULL,
    token TEXT NOT NULL, busy_until REAL NOT NULL, expires_at REAL NOT NULL, content TEXT, body BLOB
  );
  CREATE INDEX IF NOT EXISTS ledger_by_expiry ON ledger (expires_at)`;

/** An expired row is never believed, so deleting it can wait for company. */
const SWEEP_GAP_MS = 60_000;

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
    const [order, body] = await unpack<Order & { content?: object }>(request);
    // Nothing is awaited between the read and the write, and the answer leaves only once the write is durable.
    const [row] = this.#hasTable ? this.#query("SELECT * FROM ledger WHERE key = ?", order.key) : [];
    const [{ finding, waitMs, put, keepsContent, deletes }] = edgeCore().call<[Step]>(
      "ledger_step",
      [row && { ...row, content: null }, { ...order, content: order.content && true }],
      Date.now(),
    );
    if (deletes) this.#query("DELETE FROM ledger WHERE key = ?", order.key);
    const kept = put && !keepsContent ? undefined : row;
    if (put) {
      const given = { content: order.content ? JSON.stringify(order.content) : null, body: body.buffer };
      await this.#put({ ...(kept ?? given), ...put, key: order.key });
    }
    const content: unknown = kept?.["content"] ? JSON.parse(kept["content"] as string) : undefined;
    return new Response(pack({ finding, waitMs, content }, kept?.["body"] as ArrayBuffer | null));
  }

  /** Deletes what has expired. */
  async alarm(): Promise<void> {
    if (!this.#hasTable) return;
    const { storage } = this.#state;
    this.#query("DELETE FROM ledger WHERE expires_at <= ?", Date.now());
    const next = this.#query("SELECT min(expires_at) AS next FROM ledger")[0]!["next"] as number | null;
    if (next !== null) return storage.setAlarm(Math.max(next, Date.now() + SWEEP_GAP_MS));
    this.#hasTable = false;
    await this.#state.blockConcurrencyWhile(() => storage.deleteAll());
  }

  async #put(row: Row): Promise<void> {
    if (!this.#hasTable) this.#query(SCHEMA);
    this.#hasTable = true;
    const columns = Object.keys(row);
    const places = columns.map(() => "?");
    this.#query(`INSERT OR REPLACE INTO ledger (${columns.join()}) VALUES (${places.join()})`, ...Object.values(row));
    await wakeBy(this.#state, row["expires_at"] as number);
  }

  #query(query: string, ...bindings: SqlValue[]): Row[] {
    return this.#state.storage.sql.exec(query, ...bindings).toArray();
  }
}
