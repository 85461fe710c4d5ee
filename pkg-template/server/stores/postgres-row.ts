// One key's row on PostgreSQL. A change is made only if the row is still as it was seen, so it needs no transaction.

import type { Order } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import type { Entry } from "../store.js";
import type { Session } from "./postgres-session.js";
import { DELETE, INSERT, lockNumber, READ, TEST_LOCK, UPDATE } from "./postgres-sql.js";
import { judge, mayRaceAgain, type Sighting, type StoredRow, type Write } from "./rows.js";

/** Says whether another run's transaction has the key. */
export type LockTest = () => boolean | Promise<boolean>;

export class PostgresRow {
  readonly #id: string;
  /** Most keys are new, and are then changed by their own run alone. Acting on this guess saves each a read. */
  #expected: Sighting = { stored: undefined, now: 0, isLocked: false };

  constructor(id: string) {
    this.#id = id;
  }

  async carryOut(
    session: Session,
    isLocked: LockTest,
    order: Order,
    body?: Bytes,
  ): Promise<{ entry: Entry; isChanged: boolean }> {
    let seen = this.#expected;
    for (let reads = 0; mayRaceAgain(reads); reads++) {
      const { entry, write } = judge(seen, order, body);
      const isChanged = write.kind !== "none" && (await this.#write(session, seen, write));
      if (isChanged || (write.kind === "none" && reads > 0)) return { entry, isChanged };
      seen = await this.read(session, isLocked);
    }
    throw new Error("resilient-fetch: a key's row kept changing, or the database hides it from this role");
  }

  /** The lock comes first, in a statement of its own. In the other order, a commit between the two would go unseen. */
  async read(session: Session, lockTest: LockTest): Promise<Sighting> {
    const isLocked = await lockTest();
    const { now, ...row } = (await session.query(READ, [this.#id])).rows[0]!;
    const body = row["body"] ? new Uint8Array(row["body"] as Uint8Array) : null;
    const stored = { ...row, ...timesOf(row), version: Number(row["version"]), body } as StoredRow;
    return { stored: row["token"] === null ? undefined : stored, now: Number(now), isLocked };
  }

  async isLocked(session: Session): Promise<boolean> {
    return (await session.query(TEST_LOCK, [lockNumber(this.#id)])).rowCount === 0;
  }

  async #write(session: Session, { stored, now }: Sighting, write: Write): Promise<boolean> {
    const asSeen = stored ? [stored.token, stored.standing, stored.expires_at] : [lockNumber(this.#id)];
    if (write.kind !== "put") return (await session.query(DELETE, [this.#id, ...asSeen])).rowCount > 0;
    const { row } = write;
    // Times are sent as spans, and the database adds its own clock.
    const spans = [row.busy_until, row.expires_at].map((time) => Math.ceil(time - now));
    const values = [this.#id, row.version, row.standing, row.fingerprint, row.token, ...spans, row.content, row.body];
    const [written] = (await session.query(stored ? UPDATE : INSERT, [...values, ...asSeen])).rows;
    if (!written) return false;
    this.#expected = { stored: { ...row, ...timesOf(written) }, now: Number(written["now"]), isLocked: false };
    return true;
  }
}

function timesOf(row: Record<string, unknown>): Pick<StoredRow, "busy_until" | "expires_at"> {
  return { busy_until: Number(row["busy_until"]), expires_at: Number(row["expires_at"]) };
}
