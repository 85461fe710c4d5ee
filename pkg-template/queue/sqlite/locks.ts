// Locks on jobs, which end when their process does and never before.
//
// A lease would lapse under a process that is only slow or suspended. So each holder keeps an empty file locked beside the
// database, which the operating system frees at its death, and a job's row names that file by its number.

import { Connection, isBusy } from "./connection.js";

export const LOCKS_SCHEMA = `CREATE TABLE IF NOT EXISTS resilient_fetch_job_locks
  (key TEXT PRIMARY KEY, holder INTEGER NOT NULL) WITHOUT ROWID;`;

export class Locks {
  readonly #sql: Connection;
  /** The database's real path, which is the same for every process. */
  readonly #file: string;
  #own: { number: number; file: Connection } | undefined;

  constructor(sql: Connection) {
    this.#sql = sql;
    this.#file = sql.query<{ file: string }>("SELECT file FROM pragma_database_list WHERE name = 'main'")[0]!.file;
  }

  tryLock(key: string): boolean {
    for (let number = 0; !this.#own; number++) {
      const file = this.#inherit(number);
      if (file) this.#own = { number, file };
    }
    const insert = "INSERT OR IGNORE INTO resilient_fetch_job_locks VALUES (?, ?) RETURNING key";
    return !this.isLocked(key) && this.#sql.query(insert, key, this.#own.number).length > 0;
  }

  unlock(key: string): void {
    this.#sql.query("DELETE FROM resilient_fetch_job_locks WHERE key = ? AND holder = ?", key, this.#own!.number);
  }

  isLocked(key: string): boolean {
    const [row] = this.#sql.query<{ holder: number }>(
      "SELECT holder FROM resilient_fetch_job_locks WHERE key = ?",
      key,
    );
    if (!row) return false;
    const file = row.holder === this.#own?.number ? undefined : this.#inherit(row.holder);
    file?.close();
    return !file;
  }

  /** Locks a holder's file and frees all that it held, unless it is alive. */
  #inherit(number: number): Connection | undefined {
    let file;
    try {
      file = new Connection(`${this.#file}-lock${number}`, "PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    } catch (error) {
      if (isBusy(error)) return undefined;
      throw error;
    }
    try {
      this.#sql.query("DELETE FROM resilient_fetch_job_locks WHERE holder = ?", number);
      return file;
    } catch (error) {
      file.close();
      throw error;
    }
  }
}
