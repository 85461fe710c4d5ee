// Every statement that the ledger runs on PostgreSQL. None is prepared by name or outlives a transaction, for PgBouncer.

const TABLE = "resilient_fetch_ledger";

/** The table that `postgresLedger` makes at first use, for a team that runs its own migrations. */
export const POSTGRES_SCHEMA: string = `CREATE TABLE IF NOT EXISTS ${TABLE} (
  id text COLLATE "C" PRIMARY KEY,
  version integer NOT NULL,
  standing text NOT NULL,
  fingerprint text NOT NULL,
  token text NOT NULL,
  busy_until bigint NOT NULL,
  expires_at bigint NOT NULL,
  content text,
  body bytea
);
CREATE INDEX IF NOT EXISTS ${TABLE}_by_expiry ON ${TABLE} (expires_at);
`;

/** Whoever loses the race fails at once. With `IF NOT EXISTS`, the index would wait for the winner's open transactions. */
export const createStrictly = (): string => POSTGRES_SCHEMA.replaceAll(" IF NOT EXISTS", "");

const millis = (time: string): string => `floor(extract(epoch FROM ${time}) * 1000)::bigint`;
const NOW = /* @__PURE__ */ millis("clock_timestamp()");

// A key has two advisory locks. Transactions contend for the first, and the winner takes the second. Others test only
// the second, so that a look-up can never make a transaction think that it is a copy.
const FIRST_LOCK = 0;
const SECOND_LOCK = 1;

/** Locks belong to the database, so the table's oid keeps the ledgers of two schemas apart. */
const lock = (number: string, which: number): string =>
  `(${number} # '${TABLE}'::regclass::oid::bigint) * 2 + ${which}`;
const isFree = (number: string): string => `pg_try_advisory_xact_lock_shared(${lock(number, SECOND_LOCK)})`;

/** 60 bits of a row's id, in decimal. */
export const lockNumber = (id: string): string => BigInt(`0x${id.slice(0, 15)}`).toString();

/** Statements that share a round trip can have no parameters. These two values are numbers of the ledger's own making. */
export const begin = (id: string, leaseMs: number): string => {
  const number = `${lockNumber(id)}::bigint`;
  return `BEGIN; SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(leaseMs)};
    SELECT pg_advisory_xact_lock(${lock(number, SECOND_LOCK)}) WHERE pg_try_advisory_xact_lock(${lock(number, FIRST_LOCK)})`;
};

export const TEST_LOCK: string = `SELECT WHERE ${/* @__PURE__ */ isFree("$1::bigint")}`;

// Numbers come back as text, which an app's own type parsers leave alone.
export const READ: string = `SELECT ${NOW}::text AS now, version::text, standing, fingerprint, token, busy_until::text,
  expires_at::text, content, body FROM (SELECT) AS clock LEFT JOIN ${TABLE} ON id = $1`;

const VALUES = `$2::integer, $3::text, $4::text, $5::text, ${NOW} + $6::bigint, ${NOW} + $7::bigint, $8::text, $9::bytea`;
const COLUMNS = "version, standing, fingerprint, token, busy_until, expires_at, content, body";
const RETURNING = `RETURNING ${NOW}::text AS now, busy_until::text, expires_at::text`;

export const INSERT: string = `INSERT INTO ${TABLE} (id, ${COLUMNS}) SELECT $1::text, ${VALUES}
  WHERE ${/* @__PURE__ */ isFree("$10::bigint")} ON CONFLICT (id) DO NOTHING ${RETURNING}`;

// These two change only the row that was seen. The sum keeps the planner off the index of expiry times.
export const UPDATE: string = `UPDATE ${TABLE} SET (${COLUMNS}) = (${VALUES})
  WHERE id = $1 AND token = $10 AND standing = $11 AND expires_at + 0 = $12 ${RETURNING}`;

export const DELETE: string = `DELETE FROM ${TABLE} WHERE id = $1 AND token = $2 AND standing = $3 AND expires_at + 0 = $4`;

export const SWEEP: string = `DELETE FROM ${TABLE} WHERE id = ANY (ARRAY(SELECT id FROM ${TABLE}
  WHERE expires_at <= ${/* @__PURE__ */ millis("now()")} ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))`;
