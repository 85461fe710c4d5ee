// The ledger's tables on PostgreSQL.

import { IS_OPEN, START } from "./columns.js";

export const TABLE = "resilient_fetch_ledger";
export const STREAMS = "resilient_fetch_streams";
export const EVENTS = "resilient_fetch_events";
/** The last thing that `KEY_TABLE` makes. */
export const OPEN_INDEX = "resilient_fetch_ledger_open";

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
ALTER TABLE ${TABLE}
  ADD COLUMN IF NOT EXISTS started_at bigint,
  ADD COLUMN IF NOT EXISTS job text,
  ADD COLUMN IF NOT EXISTS notes text;
CREATE INDEX IF NOT EXISTS ${TABLE}_by_expiry ON ${TABLE} (expires_at);
CREATE INDEX IF NOT EXISTS ${OPEN_INDEX} ON ${TABLE} ((${START}), id)
  WHERE ${IS_OPEN};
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

/** Makes `postgresLedger`'s tables, or brings an earlier release's up to date. For a team that runs its own migrations. */
export const POSTGRES_SCHEMA: string = KEY_TABLE + STREAM_TABLES;
