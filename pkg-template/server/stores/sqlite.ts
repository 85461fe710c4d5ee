import { callerMistake } from "../../core/mistake.js";
import { attempt } from "../../driver/callbacks.js";
import type { Order, Patience } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { intercept, Loan } from "../loan.js";
import { type Entry, idOf, type Ledger, type Place, type Slot, type Transaction } from "../store.js";
import { type Deadline, within } from "../waiting.js";
import { Line } from "./line.js";
import { judge, type Sighting, type StoredRow, Sweeper } from "./rows.js";
import { isBusy, SqliteConnection, type SqliteDatabase } from "./sqlite-connection.js";
import { DELETE, DELETE_WRITER, NOW, PUT, PUT_WRITER, READ, READ_WRITER, SWEEP } from "./sqlite-sql.js";
import { sqliteStreams } from "./sqlite-streams.js";

/** What all ledgers on one connection share. */
interface Shared<Database> {
  readonly database: Database;
  readonly sql: SqliteConnection;
  /** Any write made during a handler's transaction would be part of it, so all take turns. */
  readonly line: Line;
  readonly sweeper: Sweeper;
  /** The key whose transaction is open. */
  openId?: string | undefined;
}

const AWAITED = "SQLite's write lock";
/** The methods whose results can run statements: node:sqlite's, and bun:sqlite's `query`. */
const MAKERS: unknown[] = ["prepare", "createTagStore", "query"];
const ledgers = new WeakMap<object, Ledger>();

/** A ledger in a node:sqlite database. With `transaction`, nothing else may use this connection. */
export function sqliteLedger<Database extends SqliteDatabase>(database: Database): Ledger<Database> {
  if (typeof database?.prepare !== "function" || typeof database.exec !== "function") {
    throw callerMistake("sqliteLedger takes a DatabaseSync of node:sqlite");
  }
  if (!ledgers.has(database)) {
    const shared = { database, sql: new SqliteConnection(database), line: new Line(1), sweeper: new Sweeper() };
    const streamAt = sqliteStreams(shared.sql, shared.line);
    ledgers.set(database, {
      hasTransactions: true,
      pace: "brisk",
      openStream: async (place) => streamAt(await idOf(place), place),
      open: async (place) => new SqliteSlot(shared, await idOf(place), place),
    });
  }
  return ledgers.get(database) as Ledger<Database>;
}

class SqliteSlot<Database extends object> implements Slot<Database> {
  readonly #shared: Shared<Database>;
  readonly #id: string;
  readonly #patience: Patience;
  readonly #onError: Place["onError"];

  constructor(shared: Shared<Database>, id: string, { patience, onError }: Place) {
    this.#shared = shared;
    this.#id = id;
    this.#patience = patience!;
    this.#onError = onError;
  }

  carryOut(order: Order, body?: Bytes): Promise<Entry> {
    const { sql } = this.#shared;
    return this.#inTurn(order, "", async (deadline, leave) => {
      const entry = await this.#whenUnlocked(order, deadline, () =>
        sql.locking(() => {
          const done = this.#apply(order, body);
          sql.run("COMMIT");
          return done.entry;
        }),
      );
      if (order.command === "claim") this.#sweep();
      leave();
      return entry;
    });
  }

  begin(claim: Order): Promise<Entry | Transaction<Database>> {
    const { sql } = this.#shared;
    return this.#inTurn(claim, this.#id, async (deadline, leave) => {
      this.#sweep();
      const entry = await this.#whenUnlocked(claim, deadline, () => this.#claimIn(claim));
      if (entry.finding === "granted") return this.#transaction(claim, leave);
      sql.rollBack();
      leave();
      return entry;
    });
  }

  /** An order that changes nothing is answered at once. Any other waits in line, under `id`. */
  #inTurn<Result>(
    order: Order,
    id: string,
    work: (deadline: Deadline, leave: () => void) => Promise<Result>,
  ): Promise<Result | Entry> {
    const { sql, line } = this.#shared;
    return within(this.#patience.shortMs, AWAITED, async (deadline) => {
      if (line.isFull || order.command === "finish") deadline.restart(this.#patience.longMs);
      const { entry, write } = await sql.patiently(deadline, () => judge(this.#look(order, line.has(this.#id)), order));
      if (write.kind === "none") return entry;
      // A copy that came in the same moment has got in first.
      if (line.has(this.#id) && order.command === "claim") return judge(this.#look(order, true), order).entry;
      if (line.isFull) deadline.restart(this.#patience.longMs);
      const leave = await line.enter(id, deadline);
      return work(deadline, leave).catch((error: unknown) => {
        leave();
        throw error;
      });
    });
  }

  /** While it waits for another process, that one may turn out to be running this very key. */
  #whenUnlocked(order: Order, deadline: Deadline, write: () => Entry): Promise<Entry> {
    return this.#shared.sql.patiently(deadline, () => {
      try {
        return write();
      } catch (error) {
        const seen = isBusy(error) ? judge(this.#look(order, false), order) : undefined;
        if (seen?.write.kind !== "none") throw error;
        return seen.entry;
      }
    });
  }

  /** Leaves a transaction open, in which the claim has been carried out. */
  #claimIn(claim: Order): Entry {
    const { sql } = this.#shared;
    for (;;) {
      const entry = sql.locking(() => {
        if (this.#writer() === claim.token) return this.#apply(claim).entry;
        sql.run(PUT_WRITER, this.#id, claim.token);
        return void sql.run("COMMIT");
      });
      if (entry?.finding === "granted") this.#shared.openId = this.#id;
      if (entry) return entry;
    }
  }

  #transaction(claim: Order, leave: () => void): Transaction<Database> {
    const { database, sql } = this.#shared;
    const loan = new Loan(claim.terms!.leaseMs);
    const lend = <Lent extends object>(lent: Lent): Lent =>
      intercept(lent, (name, call) => (MAKERS.includes(name) ? lend(loan.use(call) as object) : loan.use(call)));
    const patiently = <Result>(work: () => Result) =>
      within(this.#patience.longMs, AWAITED, (deadline) => sql.patiently(deadline, work));
    return {
      loan,
      connection: lend(database),
      record: async (finish, body) => this.#apply(finish, body).isChanged,
      commit: async () => void (await patiently(() => sql.run("COMMIT"))),
      rollBack: async () => {
        sql.rollBack();
        // A name that is left behind does no harm once the lock is free.
        await attempt(() => sql.atOnce(() => sql.run(DELETE_WRITER, claim.token)));
        return (await patiently(() => this.#read().stored))?.token === claim.token ? "kept" : "gone";
      },
      close: () => {
        this.#shared.openId = undefined;
        leave();
      },
    };
  }

  /** What a run that has no transaction may know. This connection would show it the open one's writes. */
  #look(order: Order, isHeldHere: boolean): Sighting {
    const { openId } = this.#shared;
    if (openId === this.#id) return { ...this.#read(), stored: undefined, isLocked: true };
    const isLocked = isHeldHere || (openId === undefined && this.#isHeldElsewhere(order));
    return { ...this.#read(), isLocked };
  }

  #isHeldElsewhere({ token }: Order): boolean {
    const { sql } = this.#shared;
    if ((this.#writer() ?? token) === token) return false;
    try {
      sql.locking(() => sql.rollBack());
      return false;
    } catch (error) {
      if (isBusy(error)) return true;
      throw error;
    }
  }

  #writer(): string | undefined {
    return this.#shared.sql.get<{ token: string }>(READ_WRITER, this.#id)?.token;
  }

  #now(): number {
    return this.#shared.sql.get<{ now: number }>(NOW)!.now;
  }

  #read(): Sighting {
    const row = this.#shared.sql.get<StoredRow>(READ, this.#id);
    return { stored: row && { ...row, version: Number(row.version) }, now: this.#now(), isLocked: false };
  }

  /** The caller has the write lock. */
  #apply(order: Order, body?: Bytes): { entry: Entry; isChanged: boolean } {
    const { sql } = this.#shared;
    const { entry, write } = judge(this.#read(), order, body);
    if (write.kind === "delete") sql.run(DELETE, this.#id);
    if (write.kind === "put") {
      const { version, standing, fingerprint, token, busy_until, expires_at, content, body: kept } = write.row;
      sql.run(PUT, this.#id, version, standing, fingerprint, token, busy_until, expires_at, content, kept);
    }
    return { entry, isChanged: write.kind !== "none" };
  }

  /** It is over when this returns. While the file is locked, it waits for another claim. */
  #sweep(): void {
    const { sql, sweeper } = this.#shared;
    const onError = (error: unknown): unknown => isBusy(error) || this.#onError(error);
    void sweeper.runIfDue((batch) => sql.atOnce(() => sql.run(SWEEP, this.#now(), batch)), onError);
  }
}
