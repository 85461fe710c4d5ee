// A handler's transaction on SQLite, which holds its key's claim.

import { attempt } from "../../driver/callbacks.js";
import type { Order, Timeouts, Trace } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { intercept, Loan } from "../loan.js";
import type { Transaction } from "../store.js";
import { within } from "../waiting.js";
import type { SqliteConnection } from "./sqlite-connection.js";
import { type SqliteRow, WRITE_LOCK } from "./sqlite-row.js";
import { CHANGES, DELETE_WRITER } from "./sqlite-sql.js";

/** The methods whose results can run statements: node:sqlite's, and bun:sqlite's `query`. */
const MAKERS: unknown[] = ["prepare", "createTagStore", "query"];

interface Surroundings {
  readonly sql: SqliteConnection;
  readonly timeouts: Timeouts;
  readonly onClose: () => void;
}

export class SqliteTransaction<Database extends object> implements Transaction<Database> {
  readonly connection: Database;
  readonly loan: Loan;
  readonly #row: SqliteRow;
  readonly #claim: Order;
  readonly #around: Surroundings;
  #hasWritten = false;
  /** Whether the handler wrote after a rollback had taken the claim, so that the write committed by itself. */
  #hasEscaped = false;

  constructor(database: Database, row: SqliteRow, claim: Order, around: Surroundings) {
    this.#row = row;
    this.#claim = claim;
    this.#around = around;
    this.loan = new Loan(claim.terms!.leaseMs);
    this.connection = this.#lend(database);
  }

  enclose<Result>(work: () => Result): Result {
    return work();
  }

  async hasWritten(): Promise<boolean> {
    return this.#hasWritten;
  }

  async record(finish: Order, body?: Bytes): Promise<boolean> {
    return !this.#hasEscaped && this.#around.sql.unprotected(() => this.#row.apply(finish, body).isChanged);
  }

  commit(): Promise<void> {
    const { sql } = this.#around;
    return this.#patiently(() => (sql.run("COMMIT"), sql.protect(false)));
  }

  async rollBack(): Promise<Trace> {
    const { sql } = this.#around;
    sql.rollBack();
    sql.protect(false);
    // A name that is left behind does no harm once the lock is free.
    await attempt(() => sql.atOnce(() => sql.run(DELETE_WRITER, this.#claim.token)));
    return this.#hasEscaped || (await this.#patiently(() => this.#isClaimed())) ? "kept" : "gone";
  }

  close(): void {
    this.#around.onClose();
  }

  #lend<Lent extends object>(lent: Lent): Lent {
    return intercept(lent, (name, call) => {
      if (MAKERS.includes(name)) return this.#lend(this.loan.use(call) as object);
      // Its steps would run later, when the connection is no longer the handler's.
      const whole = name === "iterate" ? () => [...(call() as Iterable<unknown>)].values() : call;
      return this.loan.use(() => this.#around.sql.unprotected(() => this.#watch(whole)));
    });
  }

  #watch(call: () => unknown): unknown {
    const { sql } = this.#around;
    const changes = (): unknown => sql.get<{ changes: unknown }>(CHANGES)!.changes;
    const before = changes();
    try {
      return call();
    } finally {
      if (changes() !== before) this.#afterWrite();
    }
  }

  #afterWrite(): void {
    const { sql } = this.#around;
    this.#hasWritten = true;
    if (this.#hasEscaped || this.#isClaimed()) return;
    this.#hasEscaped = true;
    // The process could die before the handler ends, and the key would then look free.
    void attempt(() => sql.atOnce(() => sql.committing(() => this.#row.apply(this.#claim))));
  }

  #isClaimed(): boolean {
    return this.#row.read().stored?.token === this.#claim.token;
  }

  #patiently<Result>(work: () => Result): Promise<Result> {
    const { sql, timeouts } = this.#around;
    return within(timeouts.longMs, WRITE_LOCK, (deadline) => sql.patiently(deadline, work));
  }
}
