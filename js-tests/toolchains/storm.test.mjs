import { test } from "node:test";
import { RUNTIMES } from "../server/setup.mjs";
import { sqliteStorm, storm, TABLE } from "../server/storm.mjs";
import { query, startPostgres } from "../support/postgres.mjs";
import { startRedis } from "../support/redis.mjs";

for (const transaction of [true, false]) {
  const how = `${transaction ? "with" : "without"} transactions`;
  for (const runtime of Object.keys(RUNTIMES)) {
    test(`400 bookings on SQLite through drops and kills, in ${runtime}, ${how}`, (t) =>
      sqliteStorm(t, { runtime, transaction, bookings: 400 }));
  }

  test(`10,000 bookings through drops, kills and a crash of PostgreSQL, ${how}`, async (t) => {
    const { url: database, crash, start } = await startPostgres(t);
    await query(database, TABLE);
    const readRefs = async () => (await query(database, "SELECT ref FROM bookings")).map(({ ref }) => ref);
    const midway = () => crash().then(start);
    await storm(t, {
      database,
      transaction,
      readRefs,
      midway,
      processes: 4,
      atOnce: 48,
      bookings: 10_000,
      bookingsALife: 250,
    });
  });
}

test("1,000 bookings through drops, kills and a crash of Redis", async (t) => {
  const { url: redis, crash, start } = await startRedis(t, { appendonly: "yes", appendfsync: "always" });
  await sqliteStorm(t, { redis, midway: () => crash().then(start), atOnce: 48, bookings: 1000, bookingsALife: 100 });
});
