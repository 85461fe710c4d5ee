// What does the ledger cost a one-insert handler, on a PostgreSQL that syncs each commit? And does its size matter?

import pg from "pg";
import { idempotent, POSTGRES_SCHEMA, postgresLedger } from "resilient-fetch/server";
import { query, startPostgres } from "../js-tests/support/postgres.mjs";
import { median, table, withSpread } from "./report.mjs";

const [ROUNDS, ROUND_MS] = [15, 700];
const [SMALL, LARGE] = [100_000, 1_000_000];

/** @typedef {(request: Request) => Promise<Response>} Route */
/** @typedef {{ name: string, route: Route, pool: pg.Pool, statements: number }} Subject */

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
async function filled(/** @type {{ database(): Promise<string> }} */ postgres, /** @type {number} */ keys) {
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
  const subject = { name, route: routeOn(pool), pool, statements: 0 };
  // PostgreSQL ends each round trip with this message.
  pool.on("connect", (client) => client.connection.on("readyForQuery", () => subject.statements++));
  return subject;
}

/** @type {(subject: Subject, atOnce: number) => Promise<{ perSecond: number, roundTrips: number }>} */
async function measure(subject, atOnce) {
  const began = performance.now();
  let writes = (subject.statements = 0);
  async function sendInTurn() {
    for (; performance.now() - began < ROUND_MS; writes++) {
      const init = { method: "POST", headers: { "idempotency-key": crypto.randomUUID() }, body: '{"room":12}' };
      const response = await subject.route(new Request("http://127.0.0.1/bookings", init));
      if ((await response.json()).room !== 12) throw new Error(`${subject.name} answered ${response.status}`);
    }
  }
  await Promise.all(Array.from({ length: atOnce }, sendInTurn));
  return { perSecond: (writes * 1000) / (performance.now() - began), roundTrips: subject.statements / writes };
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
  const rows = subjects.map(({ name }) => [name]);
  for (const subject of subjects) for (let warmUp = 0; warmUp < 3; warmUp++) await measure(subject, 8);
  for (const atOnce of [1, 8]) {
    /** @type {{ perSecond: number, roundTrips: number }[][]} */
    const results = subjects.map(() => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, subject] of subjects.entries()) results[index].push(await measure(subject, atOnce));
    }
    for (const [index, own] of results.entries()) {
      if (atOnce === 1) rows[index].push(median(own.map(({ roundTrips }) => roundTrips)).toFixed(1));
      rows[index].push(median(own.map(({ perSecond }) => perSecond)).toFixed(0));
      rows[index].push(withSpread(own.map(({ perSecond }, round) => perSecond / results[0][round].perSecond)));
    }
  }
  await Promise.all(subjects.map(({ pool }) => pool.end()));
  await postgres.crash();
  return table(
    ["The handler runs in", "Round trips", "1 at once, writes/s", "Ratio", "8 at once, writes/s", "Ratio"],
    rows,
  );
}
