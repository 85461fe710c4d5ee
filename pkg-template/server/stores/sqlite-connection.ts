// A SQLite connection that never blocks the event loop to wait for another's lock.

import { decide } from "../core.js";
import { type Deadline, sleep } from "../waiting.js";
import { FIND_LAST_TABLE, SQLITE_SCHEMA } from "./sqlite-sql.js";

/** The parts of `DatabaseSync` in use, so that the package needs no types of Node's. */
export interface SqliteDatabase {
  exec(sql: string): unknown;
  prepare(sql: string): SqliteStatement;
}

interface SqliteStatement {
  all(...values: never[]): unknown[];
  run(...values: never[]): { changes: number | bigint };
}

const says = (error: unknown, words: RegExp): boolean => words.test((error as Error | undefined)?.message ?? "");

export const isBusy = (error: unknown): boolean => says(error, /database is locked/);

export class SqliteConnection {
  readonly #database: SqliteDatabase;
  readonly #statements = new Map<string, SqliteStatement>();
  #hasTables = false;

  constructor(database: SqliteDatabase) {
    this.#database = database;
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#prepare(sql).all(...(values as never[])) as Row[];
  }

  /** Gives the number of rows changed. */
  run(sql: string, ...values: unknown[]): number {
    return Number(this.#prepare(sql).run(...(values as never[])).changes);
  }

  /** SQLite rolls back by itself after some errors. */
  rollBack(): void {
    try {
      this.run("ROLLBACK");
    } catch (error) {
      if (!says(error, /no transaction is active/)) throw error;
    }
  }

  /** Runs `work` under the write lock, and leaves the transaction open unless it throws. */
  locking<Result>(work: () => Result): Result {
    this.run("BEGIN IMMEDIATE");
    try {
      return work();
    } catch (error) {
      this.rollBack();
      throw error;
    }
  }

  /** Runs `work` until it no longer finds the database locked. */
  async patiently<Result>(deadline: Deadline, work: () => Result): Promise<Result> {
    for (const began = performance.now(); ;) {
      try {
        return this.atOnce(work);
      } catch (error) {
        if (!isBusy(error)) throw error;
      }
      const delay = decide((policy) => policy.pollDelay(performance.now() - began));
      await Promise.race([sleep(delay), deadline.passing]);
    }
  }

  /** Runs `work`, which throws where it would have had to wait. */
  atOnce<Result>(work: () => Result): Result {
    // Some pragmas act when they are prepared, so these are not kept.
    const { timeout } = this.#database.prepare("PRAGMA busy_timeout").all()[0] as { timeout: number | bigint };
    if (timeout) this.#database.exec("PRAGMA busy_timeout = 0");
    try {
      // Asked first, since even `IF NOT EXISTS` can want the write lock.
      if (!this.#hasTables && !this.get(FIND_LAST_TABLE)) this.#database.exec(SQLITE_SCHEMA);
      this.#hasTables = true;
      return work();
    } catch (error) {
      if (says(error, /no such table/)) this.#hasTables = false;
      throw error;
    } finally {
      if (timeout) this.#database.exec(`PRAGMA busy_timeout = ${Number(timeout)}`);
    }
  }

  #prepare(sql: string): SqliteStatement {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#database.prepare(sql));
    return this.#statements.get(sql)!;
  }
}
