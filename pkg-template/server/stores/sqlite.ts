import type { Order, Timeouts } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { type Access, type Entry, idOf, isHash, type Ledger, type Slot, type Transaction } from "../store.js";
import { type Deadline, within } from "../waiting.js";
import { type Columns, openKeyOf, rowOf } from "./columns.js";
import { Line } from "./line.js";
import { inScope, judge, type Sighting, Sweeper } from "./rows.js";
import { isBusy, SqliteConnection, type SqliteDatabase } from "./sqlite-connection.js";
import { checkedDatabase, type OpenedDatabase, openFile } from "./sqlite-file.js";
import { SqliteRow, WRITE_LOCK } from "./sqlite-row.js";
import { LIST_OPEN, PUT_WRITER, READ_WRITER, SWEEP } from "./sqlite-sql.js";
import { sqliteStreams } from "./sqlite-streams.js";
import { SqliteTransaction } from "./sqlite-transaction.js";
import { stopwatch } from "./stopwatch.js";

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

const ledgers = new WeakMap<object, Ledger>();

/** A ledger in a SQLite file, on a connection of its own. Name the type of `tx` as `sqliteLedger<DatabaseSync>(path)`. */
export function sqliteLedger<Database extends SqliteDatabase = OpenedDatabase>(path: string | URL): Ledger<Database>;
/** A ledger on the app's node:sqlite connection. While a handler's transaction is open, other writes on it throw. */
export function sqliteLedger<Database extends SqliteDatabase>(database: Database): Ledger<Database>;
export function sqliteLedger(given: string | URL | SqliteDatabase): Ledger<SqliteDatabase> {
  if (typeof given === "string" || given instanceof URL) return ledgerOn(openFile(given), "ledger");
  if (!ledgers.has(checkedDatabase(given))) ledgers.set(given, ledgerOn(given, "app"));
  return ledgers.get(given) as Ledger<SqliteDatabase>;
}

function ledgerOn<Database extends SqliteDatabase>(database: Database, owner: "app" | "ledger"): Ledger<Database> {
  const sql = new SqliteConnection(database, owner);
  const shared: Shared<Database> = { database, sql, line: new Line(() => 1), sweeper: new Sweeper() };
  const [streamAt, ageMs] = [sqliteStreams(sql, shared.line), stopwatch()];
  return {
    hasTransactions: true,
    pace: "brisk",
    open: async (place) => new SqliteSlot(shared, await idOf(place), place),
    openStream: async (place) => streamAt(await idOf(place), place),
    openListed: (id, access) => (isHash(id) ? new SqliteSlot(shared, id, access) : undefined),
    async listOpen({ after: { startedAt, id }, limit, scope }, { timeouts }) {
      function read() {
        const [rows, now] = [sql.all<Columns>(LIST_OPEN, startedAt, startedAt, id, limit), sql.now()];
        const keys = rows.map((row) => openKeyOf(row["id"] as string, rowOf(row), now));
        // This connection shows the open transaction's claim, whose lease is not renewed in the row.
        return keys.map((key) => (key.id === shared.openId ? { ...key, stored: undefined } : key));
      }
      return inScope(await within(timeouts!.longMs, WRITE_LOCK, (deadline) => sql.patiently(deadline, read)), scope);
    },
    ageMs: () => (sql.isInMemory() ? ageMs() : Infinity),
  };
}

class SqliteSlot<Database extends object> implements Slot<Database> {
  readonly #shared: Shared<Database>;
  readonly #id: string;
  readonly #row: SqliteRow;
  readonly #timeouts: Timeouts;
  readonly #onError: Access["onError"];

  constructor(shared: Shared<Database>, id: string, { timeouts, onError }: Access) {
    this.#shared = shared;
    this.#id = id;
    this.#row = new SqliteRow(shared.sql, id);
    this.#timeouts = timeouts!;
    this.#onError = onError;
  }

  carryOut(order: Order, body?: Bytes): Promise<Entry> {
    const { sql } = this.#shared;
    return this.#inTurn(order, "", async (deadline, leave) => {
      const write = (): Entry => sql.committing(() => this.#row.apply(order, body).entry);
      const entry = await this.#whenUnlocked(order, deadline, write);
      if (order.command === "claim") this.#sweep();
      leave();
      return entry;
    });
  }

  begin(claim: Order): Promise<Entry | Transaction<Database>> {
    const shared = this.#shared;
    return this.#inTurn(claim, this.#id, async (deadline, leave) => {
      this.#sweep();
      const entry = await this.#whenUnlocked(claim, deadline, () => this.#claimIn(claim));
      if (shared.openId !== this.#id) return (leave(), entry);
      const onClose = (): void => ((shared.openId = undefined), leave());
      return new SqliteTransaction(shared.database, this.#row, claim, {
        sql: shared.sql,
        timeouts: this.#timeouts,
        onClose,
      });
    });
  }

  /** An order that changes nothing is answered at once. Any other waits in line, under `id`. */
  #inTurn<Result>(
    order: Order,
    id: string,
    work: (deadline: Deadline, leave: () => void) => Promise<Result>,
  ): Promise<Result | Entry> {
    const { sql, line } = this.#shared;
    return within(this.#timeouts.shortMs, WRITE_LOCK, async (deadline) => {
      if (line.isFull() || order.command === "finish") deadline.restart(this.#timeouts.longMs);
      const { entry, write } = await sql.patiently(deadline, () => judge(this.#look(order, line.has(this.#id)), order));
      if (write.kind === "none") return entry;
      // A copy that came in the same moment has got in first.
      if (line.has(this.#id) && order.command === "claim") return judge(this.#look(order, true), order).entry;
      if (line.isFull()) deadline.restart(this.#timeouts.longMs);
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

  /** If the claim is granted, it leaves the transaction open that holds it. */
  #claimIn(claim: Order): Entry {
    const { sql } = this.#shared;
    for (;;) {
      const done = sql.locking(() => {
        if (this.#writer() === claim.token) return this.#row.apply(claim);
        sql.run(PUT_WRITER, this.#id, claim.token);
        return void sql.run("COMMIT");
      });
      if (!done) continue;
      if (!done.isChanged) return (sql.rollBack(), done.entry);
      this.#shared.openId = this.#id;
      sql.protect(true);
      return done.entry;
    }
  }

  /** What a run that has no transaction may know. This connection would show it the open one's writes. */
  #look(order: Order, isHeldHere: boolean): Sighting {
    const { openId } = this.#shared;
    if (openId === this.#id) return { ...this.#row.read(), stored: undefined, isLocked: true };
    const isLocked = isHeldHere || (openId === undefined && this.#isHeldElsewhere(order));
    return { ...this.#row.read(), isLocked };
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

  /** It is over when this returns. While the file is locked, it waits for another claim. */
  #sweep(): void {
    const { sql, sweeper } = this.#shared;
    const onError = (error: unknown): unknown => isBusy(error) || this.#onError(error);
    void sweeper.runIfDue((batch) => sql.atOnce(() => sql.run(SWEEP, sql.now(), batch)), onError);
  }
}
