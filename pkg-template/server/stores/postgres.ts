import { callerMistake } from "../../core/mistake.js";
import { ignore } from "../../driver/callbacks.js";
import type { Order, Patience, Trace } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import { intercept, Loan } from "../loan.js";
import { type Entry, idOf, type Ledger, type Place, type Slot, type Transaction } from "../store.js";
import { type Deadline, within } from "../waiting.js";
import { Line } from "./line.js";
import { PostgresRow } from "./postgres-row.js";
import { type PgClient, type PgPool, Session } from "./postgres-session.js";
import { begin, KEY_TABLE, SWEEP } from "./postgres-sql.js";
import { PostgresStream, PostgresStreams } from "./postgres-streams.js";
import { judge, Sweeper } from "./rows.js";

/** What all ledgers on one pool share. */
interface Shared<Client> {
  readonly pool: PgPool<Client>;
  readonly line: Line;
  readonly sweeper: Sweeper;
}

const AWAITED = "PostgreSQL, or for a connection to it";
const ledgers = new WeakMap<object, Ledger>();

/** A ledger in the database of a `pg` Pool. It does no I/O until it is used. */
export function postgresLedger<Client extends PgClient>(pool: PgPool<Client>): Ledger<Client> {
  if (typeof pool?.connect !== "function" || typeof pool.totalCount !== "number") {
    throw callerMistake("postgresLedger takes a pg Pool");
  }
  if (!ledgers.has(pool)) {
    // The pool drops an idle connection that breaks, but with no listener it would end the process too.
    pool.on("error", ignore);
    let shared: Shared<Client> | undefined;
    const streams = new PostgresStreams(pool);
    ledgers.set(pool, {
      hasTransactions: true,
      pace: "brisk",
      openStream: async (place) => new PostgresStream(streams, await idOf(place), place),
      async open(place) {
        const room = decide((policy) => policy.mostTransactions(pool.options.max!));
        shared ??= { pool, line: new Line(room), sweeper: new Sweeper() };
        return new PostgresSlot(shared, await idOf(place), place);
      },
    });
  }
  return ledgers.get(pool) as Ledger<Client>;
}

class PostgresSlot<Client extends PgClient> implements Slot<Client> {
  readonly #shared: Shared<Client>;
  readonly #id: string;
  readonly #row: PostgresRow;
  readonly #patience: Patience;
  readonly #onError: Place["onError"];

  constructor(shared: Shared<Client>, id: string, { patience, onError }: Place) {
    this.#shared = shared;
    this.#id = id;
    this.#row = new PostgresRow(id);
    this.#patience = patience!;
    this.#onError = onError;
  }

  async carryOut(order: Order, body?: Bytes): Promise<Entry> {
    const isFinish = order.command === "finish";
    const entry = await within(isFinish ? this.#patience.longMs : this.#patience.shortMs, AWAITED, (deadline) =>
      this.#withSession(async (session) => {
        // A result is worth recording however late.
        if (deadline.hasPassed && !isFinish) return {};
        const isLocked = () => this.#isLocked(session);
        const done = await this.#row.carryOut(session, isLocked, order, body);
        // Nobody is left to run the work, so the key must not stay claimed.
        if (deadline.hasPassed && order.command === "claim" && done.isChanged) {
          await this.#row.carryOut(session, isLocked, { ...order, command: "finish", standing: "released" });
        }
        return done.entry;
      }),
    );
    if (order.command === "claim") this.#sweep();
    return entry;
  }

  begin(claim: Order): Promise<Entry | Transaction<Client>> {
    const { line } = this.#shared;
    return within(this.#patience.shortMs, AWAITED, async (deadline) => {
      // A copy or a repeat does not wait for a turn that it will not need.
      if (line.isFull || line.has(this.#id)) {
        const seen = await this.#withSession((session) => this.#row.read(session, () => this.#isLocked(session)));
        const { entry } = judge({ ...seen, isLocked: seen.isLocked || line.has(this.#id) }, claim);
        if (entry.finding !== "granted") return entry;
        deadline.restart(this.#patience.longMs);
      }
      const leave = await line.enter(this.#id, deadline);
      let session: Session<Client> | undefined;
      try {
        session = await this.#connect();
        const entry = await this.#claimIn(session, claim, deadline);
        if (entry.finding === "granted" && !deadline.hasPassed) return this.#transaction(session, claim, leave);
        await session.query("ROLLBACK");
        session.release("sound");
        leave();
        return entry;
      } catch (error) {
        session?.release("broken");
        leave();
        throw error;
      }
    });
  }

  /** The claim is written first. If the handler commits by itself, its writes are then still not unrecorded. */
  async #claimIn(session: Session, claim: Order, deadline: Deadline): Promise<Entry> {
    if (deadline.hasPassed) return {};
    const { rowCount } = await session.withTables(KEY_TABLE, () =>
      session.query(begin(this.#id, claim.terms!.leaseMs)),
    );
    if (rowCount > 0) return (await this.#row.carryOut(session, () => false, claim)).entry;
    return judge(await this.#row.read(session, () => true), claim).entry;
  }

  #transaction(session: Session<Client>, claim: Order, leave: () => void): Transaction<Client> {
    const [row, loan] = [this.#row, new Loan(claim.terms!.leaseMs)];
    const bounded = <Result>(work: () => Promise<Result>) => within(this.#patience.longMs, "PostgreSQL", work);
    let state: "sound" | "broken" = "broken";
    session.onLost = (error) => loan.break(error);
    this.#sweep();
    return {
      loan,
      connection: intercept(session.client, (name, call) => {
        // Kysely releases whatever it is given.
        if (name === "release") return undefined;
        if (name !== "query") return call();
        return loan.isOver ? Promise.resolve().then(() => loan.use(call)) : loan.use(call);
      }),
      record: async (finish, body) => (await bounded(() => row.carryOut(session, () => false, finish, body))).isChanged,
      async commit() {
        await bounded(() => session.query("COMMIT"));
        state = "sound";
      },
      rollBack: () =>
        within(this.#patience.shortMs, "PostgreSQL", async (): Promise<Trace> => {
          await session.query("ROLLBACK");
          const { stored } = await row.read(session, () => false);
          state = "sound";
          return stored?.token === claim.token ? "kept" : "gone";
        }),
      close: () => (session.release(state), leave()),
    };
  }

  async #isLocked(session: Session): Promise<boolean> {
    return this.#shared.line.has(this.#id) || this.#row.isLocked(session);
  }

  async #connect(): Promise<Session<Client>> {
    return new Session(await this.#shared.pool.connect(), this.#patience.lastMs);
  }

  async #withSession<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = await this.#connect();
    return session.use(KEY_TABLE, () => work(session));
  }

  #sweep(): void {
    const sweep = (batch: number) =>
      this.#withSession(async (session) => (await session.query(SWEEP, [batch])).rowCount);
    void this.#shared.sweeper.runIfDue(sweep, this.#onError);
  }
}
