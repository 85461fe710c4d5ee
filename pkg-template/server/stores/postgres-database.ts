// Runs the ledger's statements on the app's pool, in one schema and under one role, whatever the app has `SET`.

import type { PreparedStatements } from "./postgres-prepared.js";
import { codeOf, type PgClient, type PgPool, type PgResult, Session } from "./postgres-session.js";
import { findHome, type Home, NO_PRIVILEGE, repair } from "./postgres-setup.js";
import type { Statements } from "./postgres-sql.js";

export const SERIALIZATION_FAILURE = "40001";
/** No such table, column or schema. */
const MISSING: unknown[] = ["42P01", "42703", "3F000"];

/** A session, and the ledger's statements for it. */
export interface Connection<Client extends PgClient = PgClient> {
  readonly session: Session<Client>;
  readonly sql: Statements;
  readonly prepared: PreparedStatements;
  /** Whether the app has been seen to leave a role with no rights on the pool's connections. */
  readonly appRole: { isDenied: boolean };
  /** Runs one statement that commits by itself. */
  run(text: string, values: unknown[]): Promise<PgResult>;
  /** Runs `work` again if it finds a table missing or out of date, after seeing to that. */
  withTables<Result>(work: () => Promise<Result>): Promise<Result>;
}

export class PostgresDatabase<Client extends PgClient = PgClient> {
  readonly #pool: PgPool<Client>;
  readonly #schema: string | undefined;
  /** Kept from the first time that it served. */
  #home: Home | undefined;
  readonly #appRole = { isDenied: false };

  constructor(pool: PgPool<Client>, schema: string | undefined) {
    this.#pool = pool;
    this.#schema = schema;
  }

  /** The caller releases the session. */
  async connect(deadAfterMs: number): Promise<Connection<Client>> {
    const session = new Session(await this.#pool.connect(), deadAfterMs);
    try {
      const home = this.#home ?? (await findHome(session, this.#schema));
      return {
        session,
        sql: home.sql,
        prepared: home.prepared,
        appRole: this.#appRole,
        run: (text, values) => this.#run(session, home, text, values),
        withTables: (work) => this.#withTables(session, home, work),
      };
    } catch (error) {
      session.release("broken");
      throw error;
    }
  }

  async use<Result>(deadAfterMs: number, work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const connection = await this.connect(deadAfterMs);
    try {
      const result = await connection.withTables(() => work(connection));
      connection.session.release("sound");
      return result;
    } finally {
      connection.session.release("broken");
    }
  }

  async #withTables<Result>(session: Session, home: Home, work: () => Promise<Result>): Promise<Result> {
    const result = await work().catch(async (error: unknown) => {
      if (!MISSING.includes(codeOf(error))) throw error;
      await repair(session, home, this.#schema !== undefined);
      return work();
    });
    this.#home ??= home;
    return result;
  }

  /** A transaction of its own costs two more round trips, so it has one only where the app's settings are in the way. */
  async #run(session: Session, { sql, prepared }: Home, text: string, values: unknown[]): Promise<PgResult> {
    let { isDenied } = this.#appRole;
    if (!isDenied) {
      try {
        return await session.query(text, values, prepared.nameOf(text));
      } catch (error) {
        isDenied = codeOf(error) === NO_PRIVILEGE;
        if (!isDenied && codeOf(error) !== SERIALIZATION_FAILURE && !prepared.giveUpAfter(error)) throw error;
      }
    }
    await session.query(sql.beginOwn);
    const result = await session.query(text, values);
    await session.query("COMMIT");
    this.#appRole.isDenied ||= isDenied;
    return result;
  }
}
