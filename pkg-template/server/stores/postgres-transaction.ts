// A handler's transaction on PostgreSQL, which holds its key's claim.

import type { Order, Timeouts, Trace } from "../../generated/edge.js";
import type { Bytes } from "../bytes.js";
import { intercept, Loan } from "../loan.js";
import type { Entry, Transaction } from "../store.js";
import { type Deadline, within } from "../waiting.js";
import type { Nesting } from "./nesting.js";
import { changeRow, keptChanging, mayRaceAgain } from "./optimistic.js";
import { type Connection, SERIALIZATION_FAILURE } from "./postgres-database.js";
import { NO_ROW, type PostgresRow } from "./postgres-row.js";
import { codeOf, type PgClient, type PgResult } from "./postgres-session.js";
import { NO_PRIVILEGE } from "./postgres-setup.js";
import { literal, lockNumber, RESTORE_ROLE, TRANSACTION_ID, withLiterals } from "./postgres-sql.js";
import { judge } from "./rows.js";

const IN_FAILED_TRANSACTION = "25P02";

export interface Claimed {
  readonly transactionId: string;
  /** Where the claim's row lies in its table. */
  readonly address: string;
}

/**
 * Gives a transaction that it has left open, or else the entry that says why not. The claim is written
 * first. If the handler commits by itself, its writes are then still not unrecorded.
 */
export async function claimInTransaction(
  connection: Connection,
  row: PostgresRow,
  claim: Order,
  deadline: Deadline,
): Promise<Claimed | Entry> {
  const { session, sql } = connection;
  for (let lost = 0, seen = NO_ROW; !deadline.hasPassed; lost++) {
    const { entry, write } = judge(seen, claim);
    if (write.kind !== "put") return entry;
    if (lost > 0 && !mayRaceAgain(lost)) throw keptChanging();
    // Nobody else sees this row, and an operator's facts are not for a statement's text.
    const bare = { ...write.row, job: null, content: null, body: null };
    const values = [...row.valuesOf(bare, seen), lockNumber(row.id), ...(seen.revision ? [seen.revision] : [])];
    const result = await beginWith(connection, seen.revision ? sql.claimOver : sql.claimAbsent, values, claim);
    const outcome = result?.rows[0];
    if (outcome?.["transaction"] && !deadline.hasPassed) {
      row.remember(bare, outcome);
      return { transactionId: outcome["transaction"], address: outcome["address"]! };
    }
    await session.query("ROLLBACK");
    seen = await row.read(connection, () => !!result && !outcome);
  }
  return {};
}

/** Gives the claim's result, or nothing if it failed in a way that another try may not. */
async function beginWith(
  { session, sql, prepared, appRole }: Connection,
  text: string,
  values: readonly unknown[],
  { terms }: Order,
): Promise<PgResult | undefined> {
  const [literals, { isDenied }] = [values.map(literal), appRole];
  const statement = prepared.execution(session, text, literals) ?? withLiterals(text, literals);
  try {
    const results = await session.queryAll(sql.begin(isDenied ? sql.inOwnRole(statement) : statement, terms!.leaseMs));
    return results.at(isDenied ? -2 : -1);
  } catch (error) {
    if (codeOf(error) === SERIALIZATION_FAILURE || prepared.giveUpAfter(error)) return undefined;
    prepared.forget(session);
    if (isDenied || codeOf(error) !== NO_PRIVILEGE) throw error;
    appRole.isDenied = true;
    return undefined;
  }
}

interface Surroundings extends Claimed {
  readonly timeouts: Timeouts;
  readonly nesting: Nesting;
  readonly onClose: () => void;
}

export class PostgresTransaction<Client extends PgClient> implements Transaction<Client> {
  readonly connection: Client;
  readonly loan: Loan;
  readonly #own: Connection<Client>;
  readonly #row: PostgresRow;
  readonly #token: string;
  readonly #around: Surroundings;
  #state: "sound" | "broken" = "broken";
  #commit = "COMMIT";
  #isCommitSent = false;
  /** Whether the handler has run no statement but a bare `ROLLBACK` since it first spoke of one. */
  #afterRollback: "none" | "idle" | "busy" = "none";

  constructor(own: Connection<Client>, row: PostgresRow, claim: Order, around: Surroundings) {
    this.#own = own;
    this.#row = row;
    this.#token = claim.token;
    this.#around = around;
    const loan = (this.loan = new Loan(claim.terms!.leaseMs));
    own.session.onLost = (error) => loan.break(error);
    this.connection = intercept(own.session.client, (name, call, [query]) => {
      // Kysely releases whatever it is given.
      if (name === "release") return undefined;
      if (name !== "query") return call();
      if (loan.isOver) return Promise.resolve().then(() => loan.use(call));
      this.#watch(`${(query as { text?: string } | undefined)?.text ?? (query as string)}`);
      return loan.use(call);
    });
  }

  enclose<Result>(work: () => Result): Result {
    return this.#around.nesting.enclose(() => this.loan.isOver, work);
  }

  /** It may wait behind a long statement of the handler's, so it has no time limit. */
  async keepAlive(): Promise<void> {
    if (!this.loan.isOver) await this.#own.session.client.query("SELECT 1");
  }

  async hasWritten(): Promise<boolean> {
    const result = await this.#inTime(() => this.#own.session.query(this.#own.sql.hasWritten));
    return result.rows[0]!["written"] === "true" || !this.#isStillOpen(result);
  }

  record(finish: Order, body?: Bytes): Promise<boolean> {
    const [{ session, sql }, row] = [this.#own, this.#row];
    return this.#inTime(async () => {
      const role = await this.#query(sql.takeRole);
      if (!this.#isStillOpen(role)) {
        row.written = undefined;
        return (
          await changeRow(
            row.on(this.#own, () => false),
            finish,
            body,
          )
        ).isChanged;
      }
      const { write } = judge(row.written!, finish, body);
      if (write.kind === "none") return false;
      if (write.kind === "delete") await session.query(sql.erase(this.#around.address));
      else await this.#query(sql.overwrite, row.valuesOf(write.row, row.written!));
      // The handler's deferred triggers run at the commit.
      if (role.rows[0]!["taken"]) this.#commit = `${RESTORE_ROLE}; COMMIT`;
      return true;
    });
  }

  async commit(): Promise<void> {
    this.#isCommitSent = true;
    await this.#inTime(() => this.#own.session.query(this.#commit));
    this.#state = "sound";
  }

  rollBack(): Promise<Trace> {
    return within(this.#around.timeouts.shortMs, "PostgreSQL", async (): Promise<Trace> => {
      const mayHaveEscaped = !this.#isCommitSent && this.#afterRollback === "busy";
      const hasEscaped = mayHaveEscaped && (await this.#hasEnded());
      await this.#own.session.query("ROLLBACK");
      this.#row.written = undefined;
      const { stored } = await this.#row.read(this.#own, () => false);
      this.#state = "sound";
      return hasEscaped || stored?.token === this.#token ? "kept" : "gone";
    });
  }

  close(): void {
    this.#own.session.release(this.#state);
    this.#around.onClose();
  }

  /** What a handler writes after a `ROLLBACK` of its own commits at once, and leaves no claim to show for it. */
  #watch(text: string): void {
    if (/^\s*(rollback|abort)\s*;?\s*$/i.test(text) && this.#afterRollback !== "busy") this.#afterRollback = "idle";
    else if (this.#afterRollback === "idle" || /\b(rollback|abort)\b/i.test(text)) this.#afterRollback = "busy";
  }

  async #hasEnded(): Promise<boolean> {
    try {
      return !this.#isStillOpen(await this.#own.session.query(`SELECT ${TRANSACTION_ID}`));
    } catch (error) {
      if (codeOf(error) !== IN_FAILED_TRANSACTION) throw error;
      return false;
    }
  }

  async #query(text: string, values?: unknown[]): Promise<PgResult> {
    const { session, prepared } = this.#own;
    try {
      return await session.query(text, values, prepared.nameOf(text));
    } catch (error) {
      prepared.giveUpAfter(error);
      throw error;
    }
  }

  #isStillOpen({ rows }: PgResult): boolean {
    return rows[0]!["transaction"] === this.#around.transactionId;
  }

  #inTime<Result>(work: () => Promise<Result>): Promise<Result> {
    return within(this.#around.timeouts.longMs, "PostgreSQL", work);
  }
}
