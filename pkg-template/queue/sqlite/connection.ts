// A connection to a file that other processes write to as well.

import { builtin } from "../../server/stores/builtin.js";
import { sleep } from "../../server/waiting.js";

/** The parts of node:sqlite in use, so that the package needs no types of Node's. */
interface Database {
  exec(sql: string): void;
  prepare(sql: string): { all(...values: unknown[]): unknown[] };
  close(): void;
}

/** Another's write takes a few milliseconds. Past this, the event loop is given its turn between tries. */
const BLOCKS_FOR_MS = 50;
const GIVES_UP_AFTER_MS = 10_000;

export const isBusy = (error: unknown): boolean => /database is locked/.test(`${error}`);

export class Connection {
  readonly #database: Database;
  readonly #statements = new Map<string, ReturnType<Database["prepare"]>>();

  /** `setUp` is SQL. If it fails, nothing stays open. */
  constructor(path: string | URL, setUp: string) {
    const sqlite = builtin<{ DatabaseSync: new (path: string | URL) => Database }>("node:sqlite");
    if (!sqlite) throw new Error("sqliteStore needs node:sqlite, and this runtime lacks it");
    this.#database = new sqlite.DatabaseSync(path);
    try {
      this.#database.exec(setUp);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** To the queue's own file. Only a `durable` write waits for the disk. */
  static toQueue(path: string | URL, writes: "durable" | "fleeting", schema: string): Connection {
    const synchronous = writes === "durable" ? "FULL" : "NORMAL";
    const pragmas = `PRAGMA busy_timeout = ${BLOCKS_FOR_MS}; PRAGMA journal_mode = WAL; PRAGMA synchronous = ${synchronous};`;
    return new Connection(path, pragmas + schema);
  }

  query<Row>(sql: string, ...values: unknown[]): Row[] {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement.all(...values) as Row[];
  }

  transact<Result>(work: () => Result): Result {
    this.query("BEGIN IMMEDIATE");
    try {
      const result = work();
      this.query("COMMIT");
      return result;
    } catch (error) {
      try {
        this.query("ROLLBACK");
      } catch {
        // A full disk has rolled it back already.
      }
      throw error;
    }
  }

  close(): void {
    this.#database.close();
  }
}

/** Runs `work` at once, and again for as long as another process is in its way. */
export async function whenFree<Result>(work: () => Result): Promise<Result> {
  for (const began = performance.now(); ; await sleep(5 + Math.random() * 20)) {
    try {
      return work();
    } catch (error) {
      if (!isBusy(error) || performance.now() - began > GIVES_UP_AFTER_MS) throw error;
    }
  }
}
