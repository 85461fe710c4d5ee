import { type Bytes, pack, unpack } from "../server/bytes.js";
import { decide } from "../server/core.js";
import type { KeyedOrder, KeyedQuery, KeyedStreamOrder } from "../server/stores/durable-object.js";
import { judge } from "../server/stores/rows.js";
import { judgeStream, SqlStreams, STREAM_TABLES, streamLimits } from "../server/stores/stream-rows.js";
import { DoubtReporter } from "./doubt-reporter.js";
import { KeyTable, runSql } from "./key-table.js";
import { type ObjectState, wakeBy } from "./platform.js";

/** The Durable Object behind `idempotent`, `resumable` and `consumeBatch`. Export it, and bind it as a SQLite class. */
export class JobLedger {
  readonly #state: ObjectState;
  readonly #keys: KeyTable;
  readonly #reporter: DoubtReporter;
  /** Streams have books, and so objects, of their own. */
  #hasStreams: boolean;
  readonly #streams = new SqlStreams((query, ...values) => runSql(this.#state, query, ...values));

  constructor(state: ObjectState, env?: unknown) {
    this.#state = state;
    this.#keys = new KeyTable(state);
    this.#reporter = new DoubtReporter(state, env, this.#keys);
    this.#hasStreams = runSql(state, "SELECT 1 FROM sqlite_master WHERE name = 'resilient_fetch_events'").length > 0;
  }

  async fetch(request: Request): Promise<Response> {
    const [order, body] = await unpack<KeyedOrder | KeyedStreamOrder | KeyedQuery>(request);
    if (order.command === "stream") return this.#carryOutStream(order, body);
    return order.command === "query" ? this.#answer(order) : this.#carryOut(order, body);
  }

  /** Reports the leases that have run out, and deletes a batch of what has expired. */
  async alarm(): Promise<void> {
    if (!this.#hasStreams && !this.#keys.exists()) return;
    const { storage } = this.#state;
    const batch = decide((policy) => policy.sweepBatch());
    if (this.#hasStreams) this.#streams.sweep(Date.now(), streamLimits().sweepBatch);
    else this.#keys.sweep(Date.now(), batch);
    const table = this.#hasStreams ? "resilient_fetch_streams" : "ledger";
    const { first } = runSql<{ first: number | null }>(
      this.#state,
      `SELECT min(expires_at) AS first FROM ${table}`,
    )[0]!;
    if (first !== null) {
      await storage.setAlarm(decide((policy) => policy.nextSweep(first, Date.now())));
      return this.#reporter.report();
    }
    this.#hasStreams = false;
    this.#keys.reset();
    await this.#state.blockConcurrencyWhile(() => storage.deleteAll());
  }

  async #carryOut({ key, ...order }: KeyedOrder, body: Bytes): Promise<Response> {
    // Nothing is awaited between the read and the write, and the answer leaves only once the write is durable.
    const { entry, write } = judge({ stored: this.#keys.get(key), now: Date.now(), isLocked: false }, order, body);
    if (write.kind === "delete") this.#keys.delete(key);
    if (write.kind === "put") {
      const { row } = write;
      this.#keys.put(key, row);
      const mayLapse = row.job !== null && row.standing === "running";
      await wakeBy(this.#state, mayLapse ? row.busy_until : row.expires_at);
      // Only a key in doubt keeps its job after a finish.
      if (row.job !== null && order.command === "finish") await this.#reporter.report();
    }
    return new Response(pack({ ...entry, body: undefined }, entry.body));
  }

  async #answer({ query }: KeyedQuery): Promise<Response> {
    const keys = this.#keys.answer(query, Date.now());
    if (query.kind === "add") {
      await wakeBy(
        this.#state,
        query.pointers.reduce((first, { expiresAt }) => Math.min(first, expiresAt), Infinity),
      );
    }
    return new Response(pack(keys, undefined));
  }

  async #carryOutStream({ key, stream }: KeyedStreamOrder, batch: Bytes): Promise<Response> {
    const now = Date.now();
    const step = this.#hasStreams ? this.#streams.judge(key, stream, now) : judgeStream(undefined, stream, now);
    if (step.write && !this.#hasStreams) runSql(this.#state, STREAM_TABLES);
    if (step.write) this.#hasStreams = true;
    const { view, stored } = this.#state.storage.transactionSync(() =>
      this.#streams.carryOut(key, step, stream, batch),
    );
    if (step.write) await wakeBy(this.#state, view.record!.expires_at);
    return new Response(pack(view, stored));
  }
}
