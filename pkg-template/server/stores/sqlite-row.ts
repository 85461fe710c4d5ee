import type { Order } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { type Columns, columnsOf, rowOf, sqlitePut } from "./columns.js";
import type { Done } from "./optimistic.js";
import { judge, type Sighting } from "./rows.js";
import type { SqliteConnection } from "./sqlite-connection.js";
import { DELETE, READ, TABLE } from "./sqlite-sql.js";

export const WRITE_LOCK = "SQLite's write lock";

/** One key's row on SQLite. */
export class SqliteRow {
  readonly #sql: SqliteConnection;
  readonly #id: string;

  constructor(sql: SqliteConnection, id: string) {
    this.#sql = sql;
    this.#id = id;
  }

  read(): Sighting {
    const columns = this.#sql.get<Columns>(READ, this.#id);
    return { stored: columns && rowOf(columns), now: this.#sql.now(), isLocked: false };
  }

  /** The caller has the write lock. */
  apply(order: Order, body?: Bytes): Done {
    const { entry, write } = judge(this.read(), order, body);
    if (write.kind === "delete") this.#sql.run(DELETE, this.#id);
    if (write.kind === "put") this.#sql.run(...sqlitePut(TABLE, { ...columnsOf(write.row), id: this.#id }));
    return { entry, isChanged: write.kind !== "none" };
  }
}
