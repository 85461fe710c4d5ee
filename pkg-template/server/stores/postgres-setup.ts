// Finds the ledger's schema and role, and makes or upgrades its tables.

import { PreparedStatements } from "./postgres-prepared.js";
import { EVENTS, KEY_TABLE, OPEN_INDEX, STREAM_TABLES, STREAMS, TABLE } from "./postgres-schema.js";
import { codeOf, type Session } from "./postgres-session.js";
import { frequent, literal, quoteName, type Statements, statementsFor } from "./postgres-sql.js";

export const NO_PRIVILEGE = "42501";

/** Where a ledger keeps its tables, and how it reaches them. */
export interface Home {
  readonly schema: string;
  readonly sql: Statements;
  readonly prepared: PreparedStatements;
}

/** The comment on a table whose schema was named or configured. An app with no table of its own does not take it. */
const RESERVED = "'resilient-fetch: for ledgers that name this schema, or have it on their search_path'";

const TABLES = "SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace";
const ON_PATH = `(${TABLES} WHERE pg_class.oid IN (to_regclass('${TABLE}'), to_regclass('${STREAMS}')) ORDER BY relname LIMIT 1)`;
/** One that was made under a path which the app had `SET`. */
const OFF_PATH = `(${TABLES} WHERE relname IN ('${TABLE}', '${STREAMS}') AND relpersistence <> 't'
  AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(pg_class.oid, 'INSERT')
  AND obj_description(pg_class.oid, 'pg_class') IS DISTINCT FROM ${RESERVED}
  AND (SELECT reset_val = boot_val FROM pg_settings WHERE name = 'search_path') ORDER BY pg_class.oid LIMIT 1)`;
const CREATABLE = "(SELECT current_schema()::text WHERE has_schema_privilege(current_schema(), 'CREATE'))";

/** Asks on the connection's present path, and then on the one that it was opened with. */
const SURVEY = `SELECT current_user::text AS role, pg_backend_pid()::text AS process,
  ${ON_PATH} AS found, ${CREATABLE} AS creatable;
  SET LOCAL search_path TO DEFAULT;
  SELECT coalesce(${ON_PATH}, ${OFF_PATH}) AS found, ${CREATABLE} AS creatable, current_schema()::text AS first`;

/** One process sets up at a time. A wait for a table's lock holds up everyone behind it, so it is kept short. */
const TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtext('resilient_fetch'), 0); SET LOCAL lock_timeout = 2000";
const BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 5000";

export async function findHome(session: Session, named: string | undefined): Promise<Home> {
  const seen = await survey(session, named);
  if (seen.isFound) return seen.home;
  // Another process may be making the tables, and under another path.
  await session.query(`${BEGIN}; ${TAKE_TURN}`);
  const { home, isFound, isReserved } = await survey(session, named);
  if (!isFound) await makeTables(session, home, isReserved);
  await session.query("COMMIT");
  return home;
}

/** Makes what is missing, after a statement has failed for the lack of it. */
export async function repair(session: Session, home: Home, isNamed: boolean): Promise<void> {
  await session.query(`ROLLBACK; ${home.sql.beginOwn}; ${TAKE_TURN}`);
  await makeTables(session, home, isNamed);
  await session.query("COMMIT");
}

async function survey(
  session: Session,
  named: string | undefined,
): Promise<{ home: Home; isFound: boolean; isReserved: boolean }> {
  const [present, , original] = (await session.queryAll(SURVEY)).map(({ rows }) => rows[0]);
  const found = named ?? present!["found"] ?? original!["found"];
  const schema = found ?? original!["creatable"] ?? present!["creatable"] ?? original!["first"] ?? "public";
  const sql = statementsFor(schema, present!["role"]!);
  // A pooler makes up the process id that it gives a client.
  const isDirect = present!["process"] === `${(session.client as { processID?: number }).processID}`;
  const home = { schema, sql, prepared: new PreparedStatements(isDirect ? frequent(sql) : []) };
  return { home, isFound: !!found, isReserved: schema === original!["creatable"] };
}

/** It looks first, since even `IF NOT EXISTS` waits for the transactions that are open on a table. */
async function makeTables(session: Session, { schema }: Home, isReserved: boolean): Promise<void> {
  const name = quoteName(schema);
  const has = (relation: string): string => `to_regclass(${literal(`${name}.${relation}`)})::text`;
  try {
    const { rows } = await session.query(`SELECT to_regnamespace(${literal(name)})::text AS schema,
      ${has(TABLE)} AS keys, ${has(OPEN_INDEX)} AS index, ${has(EVENTS)} AS events`);
    const { schema: hasSchema, keys, index, events } = rows[0]!;
    const reserve = (table: string): string => (isReserved ? `COMMENT ON TABLE ${table} IS ${RESERVED};` : "");
    await session.query(`${hasSchema ? "" : `CREATE SCHEMA ${name};`} SET LOCAL search_path = ${name};
      ${index ? "" : KEY_TABLE} ${keys ? "" : reserve(TABLE)} ${events ? "" : STREAM_TABLES + (keys ? "" : reserve(STREAMS))}`);
  } catch (cause) {
    if (codeOf(cause) !== NO_PRIVILEGE) throw cause;
    const advice = `run POSTGRES_SCHEMA in schema ${name} as a role that may`;
    throw new Error(
      `resilient-fetch: cannot make or upgrade the ledger's tables (${(cause as Error).message}); ${advice}`,
      { cause },
    );
  }
}
