// How does the ledger on Redis compare with another idempotency library, on the same server and driver?

import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { CachePersistenceLayer } from "@aws-lambda-powertools/idempotency/cache";
import { createClient } from "redis";
import { idempotent, once, redisLedger } from "resilient-fetch/server";
import { startRedis } from "../js-tests/support/redis.mjs";
import { compareWrites } from "./writes.mjs";

/** @typedef {import("./writes.mjs").Route} Route */

/** @type {Route} */
const book = async (request) => Response.json({ room: (await request.json()).room }, { status: 201 });

/** @type {(client: any) => Route} */
const ledgerRoute = (client) => (request) => idempotent(redisLedger(client), request, book, { scope: "ann" });

/** @type {(client: any) => Route} Like Powertools, it guards a function of JSON. It compares no bodies. */
const onceRoute = (client) => async (request) => {
  const [key, body] = [request.headers.get("idempotency-key"), await request.text()];
  const work = () => ({ status: 201, json: { room: JSON.parse(body).room } });
  const { value } = await once(redisLedger(client), { scope: "ann", key }, work);
  return Response.json(value.json, { status: value.status });
};

const ROUTES = { "Powertools for AWS Lambda": powertoolsRoute, "`idempotent`": ledgerRoute, "`once`": onceRoute };

/** @type {(client: any) => Route} It guards a function of JSON, and is set to compare bodies as the ledger does. */
function powertoolsRoute(client) {
  const config = new IdempotencyConfig({ eventKeyJmesPath: "[scope, key]", payloadValidationJmesPath: "body" });
  config.registerLambdaContext({ getRemainingTimeInMillis: () => 15_000 });
  const guarded = makeIdempotent(async ({ body }) => ({ status: 201, json: { room: JSON.parse(body).room } }), {
    persistenceStore: new CachePersistenceLayer({ client }),
    config,
  });
  return async (request) => {
    const event = { scope: "ann", key: request.headers.get("idempotency-key"), body: await request.text() };
    const { status, json } = await guarded(event);
    return Response.json(json, { status });
  };
}

export default async function redis() {
  const tables = [];
  for (const [heading, settings] of Object.entries({
    "`appendfsync always`": { appendonly: "yes", appendfsync: "always" },
    "No persistence": {},
  })) {
    const server = await startRedis(undefined, settings);
    const client = await createClient({ url: server.url }).connect();
    const subjects = Object.entries(ROUTES).map(([name, routeOn]) => {
      const counted = Object.create(client);
      const subject = { name, roundTrips: 0 };
      for (const command of ["get", "set", "del", "eval", "evalSha"]) {
        counted[command] = (/** @type {unknown[]} */ ...args) => (subject.roundTrips++, client[command](...args));
      }
      return Object.assign(subject, { route: routeOn(counted) });
    });
    tables.push(await compareWrites(heading, subjects));
    client.destroy();
    await server.crash();
  }
  return tables.join("\n\n");
}
