// One key's row on PostgreSQL. A change is made only if the row is still as it was seen, so it needs no transaction.

import type { Order } from "../../generated/edge.js";
import type { StoredRow } from "../store.js";
import { fromBase64 } from "./binary.js";
import { rowOf } from "./columns.js";
import type { RowAccess } from "./optimistic.js";
import type { Connection } from "./postgres-database.js";
import type { PgRow } from "./postgres-session.js";
import { lockNumber, STARTS_NOW } from "./postgres-sql.js";
import type { Sighting, Write } from "./rows.js";

export interface Seen extends Sighting {
  readonly revision: string | null;
}

export const NO_ROW: Seen = { stored: undefined, now: 0, isLocked: false, revision: null };

/** Says whether another run's transaction has the key. */
export type LockTest = () => boolean | Promise<boolean>;

export class PostgresRow {
  readonly id: string;
  /** As this run last wrote it. */
  written: Seen | undefined;

  constructor(id: string) {
    this.id = id;
  }

  on(connection: Connection, isLocked: LockTest): RowAccess<Seen> {
    return {
      guess: ({ command }) => this.written ?? (command === "claim" ? NO_ROW : undefined),
      read: () => this.read(connection, isLocked),
      write: (seen, write, order) => this.#write(connection, seen, write, order),
    };
  }

  /** The lock comes first, in a statement of its own. In the other order, a commit between the two would go unseen. */
  async read({ run, sql }: Connection, lockTest: LockTest): Promise<Seen> {
    const isLocked = await lockTest();
    const columns = (await run(sql.read, [this.id])).rows[0]!;
    const revision = columns["revision"] ?? null;
    return { stored: revision ? rowIn(columns) : undefined, now: Number(columns["now"]), isLocked, revision };
  }

  async isLocked({ run, sql }: Connection): Promise<boolean> {
    return (await run(sql.testLock, [lockNumber(this.id)])).rowCount === 0;
  }

  /** The parameters of a statement that writes `row`. */
  valuesOf(row: StoredRow, { now }: Sighting): unknown[] {
    const spans = [row.busy_until, row.expires_at].map((time) => Math.ceil(time - now));
    const startedAt = row.started_at === now ? STARTS_NOW : (row.started_at ?? null);
    const notes = JSON.stringify({ ...row.notes, run: row.token });
    const { version, standing, fingerprint, token, job, content, body } = row;
    return [this.id, version, standing, fingerprint, token, ...spans, startedAt, job, notes, content, body];
  }

  /** `times` are what the statement that wrote `row` gave back. */
  remember(row: StoredRow, times: PgRow): void {
    const { busy_until, expires_at, started_at } = rowOf(times);
    const stored = { ...row, busy_until, expires_at, ...(started_at !== undefined && { started_at }) };
    // A millisecond on, so that its start is never taken for one that is only now being made.
    this.written = { stored, now: Number(times["now"]) + 1, isLocked: false, revision: times["revision"]! };
  }

  async #write({ run, sql }: Connection, seen: Seen, write: Write, { command }: Order): Promise<boolean> {
    this.written = undefined;
    if (write.kind !== "put") return (await run(sql.delete, [this.id, seen.revision])).rowCount > 0;
    const [values, lock] = [this.valuesOf(write.row, seen), lockNumber(this.id)];
    const needsFreeKey = command === "claim" || command === "fence";
    const { rows } = await (seen.stored
      ? run(sql.update, [...values, seen.revision, needsFreeKey ? lock : null])
      : run(sql.insert, [...values, lock]));
    if (rows[0]) this.remember(write.row, rows[0]);
    return rows.length > 0;
  }
}

export function rowIn(columns: PgRow): StoredRow {
  const { notes, ...row } = rowOf({ ...columns, body: columns["body"] && fromBase64(columns["body"]) });
  const { run, ...ownNotes } = notes as { run?: string };
  // Version 0.1 leaves the newer columns as they are when it takes a row over.
  return run === row.token ? { ...row, notes: ownNotes } : { ...row, notes: {}, job: null };
}
