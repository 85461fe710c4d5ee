// Every statement that the ledger runs on PostgreSQL. None is prepared by name or outlives a transaction, for PgBouncer.

const TABLE = "resilient_fetch_ledger";
const STREAMS = "resilient_fetch_streams";
const EVENTS = "resilient_fetch_events";

export const KEY_TABLE: string = `CREATE TABLE IF NOT EXISTS ${TABLE} (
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

export const STREAM_TABLES: string = `CREATE TABLE IF NOT EXISTS ${STREAMS} (
  id text COLLATE "C" PRIMARY KEY,
  record text NOT NULL,
  expires_at bigint NOT NULL
);
CREATE INDEX IF NOT EXISTS ${STREAMS}_by_expiry ON ${STREAMS} (expires_at);
CREATE TABLE IF NOT EXISTS ${EVENTS} (
  id text COLLATE "C" NOT NULL,
  last_event bigint NOT NULL,
  bytes bytea NOT NULL,
  PRIMARY KEY (id, last_event)
);
`;

/** The tables that `postgresLedger` makes as it comes to need them, for a team that runs its own migrations. */
export const POSTGRES_SCHEMA: string = KEY_TABLE + STREAM_TABLES;

/** Whoever loses the race fails at once. With `IF NOT EXISTS`, the index would wait for the winner's open transactions. */
export const strictly = (schema: string): string => schema.replaceAll(" IF NOT EXISTS", "");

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

/** Rows of parameters of these types, each after its own number. */
function numberedRows(count: number, types: readonly string[]): string {
  const row = (seat: number): string[] => types.map((type, index) => `$${seat * types.length + index + 1}::${type}`);
  return `VALUES ${Array.from({ length: count }, (_, seat) => `(${seat}, ${row(seat).join(", ")})`).join(", ")}`;
}

export const readStreams = (count: number): string =>
  `WITH asked (seat, id, after, most) AS (${numberedRows(count, ["text", "bigint", "integer"])})
  SELECT seat::text, ${NOW}::text AS now, (SELECT record FROM ${STREAMS} WHERE id = asked.id),
  (SELECT string_agg(bytes, ''::bytea ORDER BY last_event) FROM (SELECT last_event, bytes FROM ${EVENTS}
    WHERE id = asked.id AND last_event > after ORDER BY last_event LIMIT most) AS batches) AS stored FROM asked`;

/** It gives a row for each record that was still as it was `seen`, and adds that one's batch if it has one. */
export const updateStreams = (count: number): string =>
  `WITH given (seat, id, record, expires_at, seen, last_event, bytes) AS
    (${numberedRows(count, ["text", "text", "bigint", "text", "bigint", "bytea"])}),
  put AS (UPDATE ${STREAMS} AS kept SET record = given.record, expires_at = given.expires_at FROM given
    WHERE kept.id = given.id AND kept.record = seen RETURNING seat, given.id, last_event, bytes),
  batches AS (INSERT INTO ${EVENTS} (id, last_event, bytes) SELECT id, last_event, bytes FROM put WHERE bytes IS NOT NULL)
  SELECT seat::text, ${NOW}::text AS now FROM put`;

/** It gives a row if the record was still `$4`, or absent. An earlier run's events are deleted. */
export const START_STREAM: string = `WITH put AS (INSERT INTO ${STREAMS} AS kept (id, record, expires_at) VALUES ($1, $2, $3)
  ON CONFLICT (id) DO UPDATE SET record = $2, expires_at = $3 WHERE kept.record = $4 RETURNING id),
  batches AS (DELETE FROM ${EVENTS} WHERE id = $1 AND EXISTS (SELECT FROM put))
  SELECT '0' AS seat, ${NOW}::text AS now FROM put`;

export const SWEEP_STREAMS: string = `WITH swept AS (DELETE FROM ${STREAMS} WHERE id = ANY (ARRAY(SELECT id FROM ${STREAMS}
  WHERE expires_at <= ${/* @__PURE__ */ millis("now()")} ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING id),
  batches AS (DELETE FROM ${EVENTS} WHERE id = ANY (ARRAY(SELECT id FROM swept))) SELECT FROM swept`;
