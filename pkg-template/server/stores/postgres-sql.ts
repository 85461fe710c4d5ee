// The statements that the ledger runs on PostgreSQL. No lock or setting outlives a transaction, for PgBouncer.
// Every result is text, which reads the same in any format that the app's connections use.

import { IS_OPEN, START } from "./columns.js";
import { EVENTS, STREAMS, TABLE } from "./postgres-schema.js";

export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** For statements that share a round trip, which can have no parameters. No caller's text goes this way. */
export const literal = (value: unknown): string =>
  value === null ? "NULL" : `E'${`${value as string}`.replaceAll(/['\\]/g, "$&$&")}'`;

const millis = (time: string): string => `floor(extract(epoch FROM ${time}) * 1000)::bigint`;
const NOW = /* @__PURE__ */ millis("clock_timestamp()");

// A key has two advisory locks. Transactions contend for the first, and the winner takes the second. Others test only
// the second, so that a look-up can never make a transaction think that it is a copy.
const FIRST_LOCK = 0;
const SECOND_LOCK = 1;

/** 60 bits of a row's id, in decimal. */
export const lockNumber = (id: string): string => BigInt(`0x${id.slice(0, 15)}`).toString();

const COLUMNS = "version, standing, fingerprint, token, busy_until, expires_at, started_at, job, notes, content, body";

/** In place of a start time. */
export const STARTS_NOW = -1;

/** A value for each of `COLUMNS`, numbered after the id. Times are spans, to which the database adds its own clock. */
const VALUES = `$2::integer, $3::text, $4::text, $5::text, ${NOW} + $6::bigint, ${NOW} + $7::bigint,
  CASE $8::bigint WHEN ${STARTS_NOW} THEN ${NOW} ELSE $8::bigint END, $9::text, $10::text, $11::text, $12::bytea`;

const OVERWRITE = `ON CONFLICT (id) DO UPDATE SET (${COLUMNS}) = (${/* @__PURE__ */ COLUMNS.replaceAll(/\w+/g, "excluded.$&")})`;
// `xmin` names the transaction that last wrote a row, so it tells whether the row is still as it was seen.
const TIMES = `${NOW}::text AS now, busy_until::text, expires_at::text, started_at::text, kept.xmin::text AS revision`;
const HEAD = `${TIMES}, version::text, standing, fingerprint, token, job, notes`;

/** Where the app's role waits while the ledger's is in use. */
const APP_ROLE = "'resilient_fetch.app_role'";
export const RESTORE_ROLE: string = `SELECT set_config('role', current_setting(${APP_ROLE}), true)`;
export const TRANSACTION_ID = "txid_current_if_assigned()::text AS transaction";

/** `text` with these in place of its parameters. A schema's name may look like one. */
export function withLiterals(text: string, literals: readonly string[]): string {
  return text.replaceAll(/"[^"]*"|'[^']*'|\$(\d+)/g, (quoted, number?: string) =>
    number ? literals[Number(number) - 1]! : quoted,
  );
}

/** Rows of parameters of these types, each after its own number. */
function numberedRows(count: number, types: readonly string[]): string {
  const row = (place: number): string[] => types.map((type, index) => `$${place * types.length + index + 1}::${type}`);
  return `VALUES ${Array.from({ length: count }, (_, place) => `(${place}, ${row(place).join(", ")})`).join(", ")}`;
}

export type Statements = ReturnType<typeof statementsFor>;

/** Those that most requests run, and whose best plan is the same for any parameters. */
export function frequent(sql: Statements): string[] {
  return [sql.claimAbsent, sql.takeRole, sql.overwrite, sql.insert, sql.update, sql.testLock, sql.read];
}

export function statementsFor(schema: string, role: string) {
  const [keys, streams, events] = [TABLE, STREAMS, EVENTS].map((name) => `${quoteName(schema)}.${name}`);
  const keysOid = `${literal(keys)}::regclass::oid`;
  /** Locks belong to the database, so the table's oid keeps the ledgers of two schemas apart. */
  const lock = (number: string, which: number): string => `(${number}::bigint # ${keysOid}::bigint) * 2 + ${which}`;
  const isFree = (number: string): string => `pg_try_advisory_xact_lock_shared(${lock(number, SECOND_LOCK)})`;
  const takeRole = `ARRAY[set_config(${APP_ROLE}, current_setting('role'), true),
    set_config('role', ${literal(role)}, true)]::text`;
  /**
   * It gives a row if it got the lock `$13`, with times if it wrote. It reads nothing, so under `serializable` it
   * conflicts with nothing.
   */
  const claim = (onConflict: string): string =>
    `WITH won AS (SELECT pg_advisory_xact_lock(${lock("$13", SECOND_LOCK)})
      WHERE pg_try_advisory_xact_lock(${lock("$13", FIRST_LOCK)})),
    put AS (INSERT INTO ${keys} AS kept (id, ${COLUMNS}) SELECT $1::text, ${VALUES} FROM won ${onConflict}
      RETURNING ${TIMES}, kept.ctid::text AS address, txid_current()::text AS transaction)
    SELECT put.* FROM won LEFT JOIN put ON true`;
  const expired = (
    table: string | undefined,
  ): string => `DELETE FROM ${table} WHERE id = ANY (ARRAY(SELECT id FROM ${table}
    WHERE expires_at <= ${millis("now()")} ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))`;

  return {
    /** Opens a transaction of the ledger's own, which none of the app's settings reach. */
    beginOwn: `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 5000;
      SET LOCAL ROLE ${quoteName(role)}`,
    /** `taken` is null if the ledger's role is in use already, and there is then none to restore. */
    takeRole: `SELECT ${TRANSACTION_ID}, CASE WHEN current_user <> ${literal(role)} THEN ${takeRole} END AS taken`,
    /** The last result but one is the statement's. */
    inOwnRole: (statement: string): string => `SELECT ${takeRole}; ${statement}; ${RESTORE_ROLE}`,

    /** Opens a handler's transaction with one of the claims. */
    begin: (statement: string, leaseMs: number): string =>
      `BEGIN; SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(leaseMs)}; ${statement}`,
    claimAbsent: claim("ON CONFLICT (id) DO NOTHING"),
    /** For a row that is still at revision `$14`. */
    claimOver: claim(`${OVERWRITE} WHERE kept.xmin::text = $14`),
    /** For a row that the open transaction wrote. An `UPDATE` would read, and so could conflict. */
    overwrite: `INSERT INTO ${keys} (id, ${COLUMNS}) VALUES ($1::text, ${VALUES}) ${OVERWRITE}`,
    /** The same, for a row that is to go. The planner would read all of a small table. */
    erase: (address: string): string =>
      `SET LOCAL enable_seqscan = off; DELETE FROM ${keys} WHERE ctid = ${literal(address)}`,
    /** The claim has locked the ledger's own table. */
    hasWritten: `SELECT ${TRANSACTION_ID}, EXISTS (SELECT FROM pg_locks JOIN pg_class ON oid = relation
      WHERE pid = pg_backend_pid() AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'SIReadLock')
      AND relkind IN ('r', 'p', 'f', 'v') AND relname <> '${TABLE}')::text AS written`,

    testLock: `SELECT WHERE ${isFree("$1")}`,
    read: `SELECT ${HEAD}, content, encode(body, 'base64') AS body
      FROM (SELECT) AS clock LEFT JOIN ${keys} AS kept ON id = $1`,
    insert: `INSERT INTO ${keys} AS kept (id, ${COLUMNS}) SELECT $1::text, ${VALUES} WHERE ${isFree("$13")}
      ON CONFLICT (id) DO NOTHING RETURNING ${TIMES}`,
    /** `$14` is the key's lock, if the change must not wait for a transaction that has it. */
    update: `UPDATE ${keys} AS kept SET (${COLUMNS}) = (${VALUES})
      WHERE id = $1 AND xmin::text = $13 AND (SELECT coalesce(${isFree("$14")}, true)) RETURNING ${TIMES}`,
    delete: `DELETE FROM ${keys} WHERE id = $1 AND xmin::text = $2`,
    sweep: expired(keys),
    listOpen: `SELECT id, ${HEAD} FROM ${keys} AS kept WHERE ${IS_OPEN} AND (${START}, id) > ($1::bigint, $2::text)
      ORDER BY ${START}, id LIMIT $3`,

    readStreams: (count: number): string =>
      `WITH asked (place, id, after, most) AS (${numberedRows(count, ["text", "bigint", "integer"])})
      SELECT place::text, ${NOW}::text AS now, (SELECT record FROM ${streams} WHERE id = asked.id),
      (SELECT encode(string_agg(bytes, ''::bytea ORDER BY last_event), 'base64') FROM (SELECT last_event, bytes FROM ${events}
        WHERE id = asked.id AND last_event > after ORDER BY last_event LIMIT most) AS batches) AS stored FROM asked`,
    /** It gives a row for each record that was still as it was `seen`, and adds that one's batch if it has one. */
    updateStreams: (count: number): string =>
      `WITH given (place, id, record, expires_at, seen, last_event, bytes) AS
        (${numberedRows(count, ["text", "text", "bigint", "text", "bigint", "bytea"])}),
      put AS (UPDATE ${streams} AS kept SET record = given.record, expires_at = given.expires_at FROM given
        WHERE kept.id = given.id AND kept.record = seen RETURNING place, given.id, last_event, bytes),
      batches AS (INSERT INTO ${events} (id, last_event, bytes) SELECT id, last_event, bytes FROM put WHERE bytes IS NOT NULL)
      SELECT place::text, ${NOW}::text AS now FROM put`,
    /** It gives a row if the record was still `$4`, or absent. An earlier run's events are deleted. */
    startStream: `WITH put AS (INSERT INTO ${streams} AS kept (id, record, expires_at) VALUES ($1, $2, $3)
      ON CONFLICT (id) DO UPDATE SET record = $2, expires_at = $3 WHERE kept.record = $4 RETURNING id),
      batches AS (DELETE FROM ${events} WHERE id = $1 AND EXISTS (SELECT FROM put))
      SELECT '0' AS place, ${NOW}::text AS now FROM put`,
    sweepStreams: `WITH swept AS (${expired(streams)} RETURNING id),
      batches AS (DELETE FROM ${events} WHERE id = ANY (ARRAY(SELECT id FROM swept))) SELECT FROM swept`,
  };
}
