// A SQLite connection that never blocks the event loop to wait for another's lock.

import { decide } from "../core.js";
import { type Deadline, sleep } from "../waiting.js";
import { FIND_SCHEMA, NOW, SQLITE_SCHEMA, SQLITE_UPGRADE, TABLE } from "./sqlite-sql.js";

/** The parts of `DatabaseSync` in use, so that the package needs no types of Node's. */
export interface SqliteDatabase {
  exec(sql: string): unknown;
  prepare(sql: string): SqliteStatement;
}

interface SqliteStatement {
  all(...values: never[]): unknown[];
  run(...values: never[]): { changes: number | bigint };
  setReturnArrays?(isOn: boolean): unknown;
}

const says = (error: unknown, words: RegExp): boolean => words.test((error as Error | undefined)?.message ?? "");

export const isBusy = (error: unknown): boolean => says(error, /database is locked/);

export class SqliteConnection {
  readonly #database: SqliteDatabase;
  readonly #statements = new Map<string, SqliteStatement>();
  /** Whether the ledger opened the connection, so that nothing else uses it. */
  readonly #isPrivate: boolean;
  #hasTables = false;
  #isWriteProtected = false;

  constructor(database: SqliteDatabase, owner: "app" | "ledger") {
    this.#database = database;
    this.#isPrivate = owner === "ledger";
  }

  now(): number {
    return this.get<{ now: number }>(NOW)!.now;
  }

  /** Whether the database ends with its process. One that cannot say is taken to. */
  isInMemory(): boolean {
    try {
      return !this.get<{ file: string }>("SELECT file FROM pragma_database_list WHERE name = 'main'")?.file;
    } catch {
      return true;
    }
  }

  /** While it is on, a write by the app throws. It would otherwise join the open transaction, and vanish with it. */
  protect(isOn: boolean): void {
    if (this.#isPrivate || this.#isWriteProtected === isOn) return;
    this.#database.exec(`PRAGMA query_only = ${isOn}`);
    this.#isWriteProtected = isOn;
  }

  /** For a write that does belong to the open transaction. */
  unprotected<Result>(work: () => Result): Result {
    const wasOn = this.#isWriteProtected;
    this.protect(false);
    try {
      return work();
    } finally {
      this.protect(wasOn);
    }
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

  committing<Result>(work: () => Result): Result {
    return this.locking(() => {
      const result = work();
      this.run("COMMIT");
      return result;
    });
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
    const { timeout } = this.#prepareOnce("PRAGMA busy_timeout").all()[0] as { timeout: number | bigint };
    if (timeout) this.#database.exec("PRAGMA busy_timeout = 0");
    try {
      if (!this.#hasTables) this.#setUp();
      return work();
    } catch (error) {
      if (says(error, /no such (table|column)|no column named/)) this.#hasTables = false;
      throw error;
    } finally {
      if (timeout) this.#database.exec(`PRAGMA busy_timeout = ${Number(timeout)}`);
    }
  }

  #setUp(): void {
    const made = (): string[] => this.all<{ name: string }>(FIND_SCHEMA).map(({ name }) => name);
    // Readers then never wait for a writer.
    if (this.#isPrivate) this.#database.exec("PRAGMA journal_mode = WAL");
    // Asked first, since even `IF NOT EXISTS` can want the write lock.
    if (made().length < 2) {
      this.committing(() =>
        this.#database.exec(SQLITE_SCHEMA + (made().includes(`${TABLE}_open`) ? "" : SQLITE_UPGRADE)),
      );
    }
    this.#hasTables = true;
  }

  #prepare(sql: string): SqliteStatement {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#prepareOnce(sql));
    return this.#statements.get(sql)!;
  }

  #prepareOnce(sql: string): SqliteStatement {
    const statement = this.#database.prepare(sql);
    statement.setReturnArrays?.(false);
    return statement;
  }
}
