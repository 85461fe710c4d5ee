import { callerMistake } from "../../core/mistake.js";
import { ignore } from "../../driver/callbacks.js";
import type { Order, Timeouts } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { decide } from "../core.js";
import { type Access, type Entry, idOf, isHash, type Ledger, type Slot, type Transaction } from "../store.js";
import { within } from "../waiting.js";
import { openKeyOf } from "./columns.js";
import { Line } from "./line.js";
import { Nesting } from "./nesting.js";
import { changeRowInTime } from "./optimistic.js";
import { checkedOptions } from "./options.js";
import { type Connection, PostgresDatabase } from "./postgres-database.js";
import { PostgresRow, rowIn, type Seen } from "./postgres-row.js";
import type { PgClient, PgPool } from "./postgres-session.js";
import { PostgresStream, PostgresStreams } from "./postgres-streams.js";
import { claimInTransaction, PostgresTransaction } from "./postgres-transaction.js";
import { inScope, judge, Sweeper } from "./rows.js";

export interface PostgresLedgerOptions {
  /** The schema of the ledger's tables. By default, where they already are, or else the connections' own first schema. */
  schema?: string | undefined;
}

/** What all ledgers on one pool share. */
interface PoolState {
  readonly line: Line;
  readonly nesting: Nesting;
  readonly ledgers: Map<string | undefined, Ledger>;
}

/** What all keys of one ledger share. */
interface Shared<Client extends PgClient> extends PoolState {
  readonly database: PostgresDatabase<Client>;
  readonly sweeper: Sweeper;
  /** Tells its keys from those of the pool's other ledgers, in the line. */
  readonly name: string;
}

const AWAITED = "PostgreSQL, or for a connection to it";
/** PostgreSQL would cut a longer name short. */
const LONGEST_NAME_BYTES = 63;
const pools = new WeakMap<object, PoolState>();

/** A ledger in the database of a `pg` Pool. It does no I/O until it is used. */
export function postgresLedger<Client extends PgClient>(
  pool: PgPool<Client>,
  options: PostgresLedgerOptions = {},
): Ledger<Client> {
  if (typeof pool?.connect !== "function" || typeof pool.totalCount !== "number") {
    throw callerMistake("postgresLedger takes a pg Pool");
  }
  const [schema, state] = [schemaOf(options), stateOf(pool)];
  if (!state.ledgers.has(schema)) {
    const database = new PostgresDatabase(pool, schema);
    state.ledgers.set(schema, ledgerOf({ ...state, database, sweeper: new Sweeper(), name: schema ?? "" }));
  }
  return state.ledgers.get(schema) as Ledger<Client>;
}

function schemaOf(options: PostgresLedgerOptions): string | undefined {
  const { schema } = checkedOptions("postgresLedger", options, ["schema"]);
  if (schema === undefined) return undefined;
  if (typeof schema !== "string" || !/^[^\0]+$/.test(schema) || new Blob([schema]).size > LONGEST_NAME_BYTES) {
    throw callerMistake(`option "schema" must be a name of 1 to ${LONGEST_NAME_BYTES} bytes`);
  }
  return schema;
}

function stateOf(pool: PgPool): PoolState {
  if (!pools.has(pool)) {
    // The pool drops an idle connection that breaks, but with no listener it would end the process too.
    pool.on("error", ignore);
    const line = new Line((depth) => decide((policy) => policy.mostTransactions(pool.options.max!, depth)));
    pools.set(pool, { line, nesting: new Nesting(), ledgers: new Map() });
  }
  return pools.get(pool)!;
}

function ledgerOf<Client extends PgClient>(shared: Shared<Client>): Ledger<Client> {
  const streams = new PostgresStreams(shared.database);
  return {
    hasTransactions: true,
    pace: "brisk",
    open: async (place) => new PostgresSlot(shared, await idOf(place), place),
    openStream: async (place) => new PostgresStream(streams, await idOf(place), place),
    openListed: (id, access) => (isHash(id) ? new PostgresSlot(shared, id, access) : undefined),
    async listOpen({ after, limit, scope }, { timeouts }) {
      const { rows } = await within(timeouts!.longMs, AWAITED, () =>
        shared.database.use(timeouts!.lastMs, ({ run, sql }) => run(sql.listOpen, [after.startedAt, after.id, limit])),
      );
      return inScope(
        rows.map((row) => openKeyOf(row["id"]!, rowIn(row), Number(row["now"]))),
        scope,
      );
    },
  };
}

class PostgresSlot<Client extends PgClient> implements Slot<Client> {
  readonly #shared: Shared<Client>;
  readonly #nameInLine: string;
  readonly #row: PostgresRow;
  readonly #timeouts: Timeouts;
  readonly #onError: Access["onError"];

  constructor(shared: Shared<Client>, id: string, { timeouts, onError }: Access) {
    this.#shared = shared;
    this.#nameInLine = id + shared.name;
    this.#row = new PostgresRow(id);
    this.#timeouts = timeouts!;
    this.#onError = onError;
  }

  async carryOut(order: Order, body?: Bytes): Promise<Entry> {
    const entry = await changeRowInTime<Seen>(
      (use) => this.#use((connection) => use(this.#row.on(connection, () => this.#isLocked(connection)))),
      { timeouts: this.#timeouts, awaited: AWAITED },
      order,
      body,
    );
    if (order.command === "claim") this.#sweep();
    return entry;
  }

  begin(claim: Order): Promise<Entry | Transaction<Client>> {
    const [{ line, nesting, database }, row, timeouts] = [this.#shared, this.#row, this.#timeouts];
    const { depth } = nesting;
    return within(timeouts.shortMs, AWAITED, async (deadline) => {
      // A copy or a repeat does not wait for a turn that it will not need.
      if (line.isFull(depth) || line.has(this.#nameInLine)) {
        const seen = await this.#use((connection) => row.read(connection, () => this.#isLocked(connection)));
        const { entry, write } = judge({ ...seen, isLocked: seen.isLocked || line.has(this.#nameInLine) }, claim);
        if (write.kind === "none") return entry;
        deadline.restart(timeouts.longMs);
      }
      const leave = await line.enter(this.#nameInLine, deadline, depth);
      let opened: Connection<Client> | undefined;
      try {
        const connection = (opened = await database.connect(timeouts.lastMs));
        const claimed = await connection.withTables(() => claimInTransaction(connection, row, claim, deadline));
        if ("transactionId" in claimed) {
          this.#sweep();
          return new PostgresTransaction(connection, row, claim, { ...claimed, timeouts, nesting, onClose: leave });
        }
        connection.session.release("sound");
        leave();
        return claimed;
      } catch (error) {
        opened?.session.release("broken");
        leave();
        throw error;
      }
    });
  }

  async #isLocked(connection: Connection): Promise<boolean> {
    return this.#shared.line.has(this.#nameInLine) || this.#row.isLocked(connection);
  }

  #use<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    return this.#shared.database.use(this.#timeouts.lastMs, work);
  }

  #sweep(): void {
    const sweep = (batch: number) => this.#use(async ({ run, sql }) => (await run(sql.sweep, [batch])).rowCount);
    void this.#shared.sweeper.runIfDue(sweep, this.#onError);
  }
}
