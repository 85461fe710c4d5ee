// What does the ledger cost a one-insert handler, on a PostgreSQL that syncs each commit? And does its size matter?

import pg from "pg";
import { idempotent, POSTGRES_SCHEMA, postgresLedger } from "resilient-fetch/server";
import { query, startPostgres } from "../js-tests/support/postgres.mjs";
import { compareWrites } from "./writes.mjs";

export const [SMALL, LARGE] = [100_000, 1_000_000];

/** @typedef {import("./writes.mjs").Route} Route */
/** @typedef {import("./writes.mjs").Subject & { pool: pg.Pool }} Subject */

/** @type {(request: Request, db: pg.PoolClient) => Promise<Response>} */
async function book(request, db) {
  const { room } = await request.json();
  await db.query("INSERT INTO bookings (room) VALUES ($1)", [room]);
  return Response.json({ room }, { status: 201 });
}

/** @type {(pool: pg.Pool) => Route} */
const ownTransaction = (pool) => async (request) => {
  const client = await pool.connect();
  await client.query("BEGIN");
  const response = await book(request, client);
  await client.query("COMMIT");
  client.release();
  return response;
};

/** @type {(pool: pg.Pool) => Route} */
const sharedTransaction = (pool) => (request) =>
  idempotent(postgresLedger(pool), request, (copy, { tx }) => book(copy, tx), { scope: "ann", transaction: true });

/** @type {(pool: pg.Pool) => Route} */
const underLease = (pool) => (request) =>
  idempotent(postgresLedger(pool), request, ownTransaction(pool), { scope: "ann" });

/** A database with `keys` rows like those that the handler leaves, none of which expires during the run. */
export async function filled(/** @type {{ database(): Promise<string> }} */ postgres, /** @type {number} */ keys) {
  const url = await postgres.database();
  await query(url, `${POSTGRES_SCHEMA} CREATE TABLE bookings (id serial PRIMARY KEY, room integer)`);
  const fill = `INSERT INTO resilient_fetch_ledger SELECT hash, 1, 'applied', hash, gen_random_uuid(), 0, $2::bigint + i,
    '{"status":201,"headers":{"content-type":"application/json"}}', '{"room":12}'
    FROM generate_series(1, $1) i, encode(sha256(i::text::bytea), 'hex') hash`;
  await query(url, fill, [keys, Date.now() + 3_600_000]);
  for (const statement of ["VACUUM ANALYZE", "CHECKPOINT"]) await query(url, statement);
  return url;
}

/** @type {(name: string, url: string, routeOn: (pool: pg.Pool) => Route) => Subject} */
function subjectOf(name, url, routeOn) {
  const pool = new pg.Pool({ connectionString: url, idleTimeoutMillis: 0 });
  const subject = { name, route: routeOn(pool), pool, roundTrips: 0 };
  // PostgreSQL ends each round trip with this message.
  pool.on("connect", (client) => client.connection.on("readyForQuery", () => subject.roundTrips++));
  return subject;
}

export default async function ledger() {
  const postgres = await startPostgres(undefined, { fsync: true });
  const [small, large] = [await filled(postgres, SMALL), await filled(postgres, LARGE)];
  const subjects = [
    subjectOf("Its own transaction, no ledger", small, ownTransaction),
    subjectOf("`transaction: true`, 100,000 keys", small, sharedTransaction),
    subjectOf("`transaction: true`, 1,000,000 keys", large, sharedTransaction),
    subjectOf("Its own transaction, under a lease", await filled(postgres, SMALL), underLease),
  ];
  const result = await compareWrites("The handler runs in", subjects);
  await Promise.all(subjects.map(({ pool }) => pool.end()));
  await postgres.crash();
  return result;
}
