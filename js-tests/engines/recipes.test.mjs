// Four workers on each engine, through kills and redeliveries. WRITES=5000 makes a longer run.

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue } from "bullmq";
import { PgBoss } from "pg-boss";
import { writeRecipe } from "../docs/blocks.mjs";
import { query, startPostgres } from "../support/postgres.mjs";
import { seeded } from "../support/random.mjs";
import { startRedis } from "../support/redis.mjs";
import { ok, reply, reset, serve } from "../support/server.mjs";

const [WRITES, KILLS] = [Number(process.env.WRITES ?? 300), 6];
const postgres = await startPostgres({ after });

/** Each gives `add`, and `dead`, which is the state of each dead letter by its body once no job is left. */
const engines = {
  async BullMQ(t) {
    const { port, crash } = await startRedis();
    const queue = new Queue("mail", { connection: { host: "127.0.0.1", port } });
    t.after(() => queue.close().then(crash));
    return {
      port,
      add: (requests) => queue.addBulk(requests.map((data) => ({ name: "write", data }))),
      async dead() {
        if ((await queue.getCompletedCount()) + (await queue.getFailedCount()) < WRITES) return undefined;
        return (await queue.getFailed()).map(({ data, failedReason }) => [data.body, JSON.parse(failedReason).state]);
      },
    };
  },
  async "pg-boss"(t, database) {
    const boss = new PgBoss({ connectionString: database, supervise: false });
    await boss.start();
    t.after(() => boss.stop());
    const jobs = (where) => query(database, `SELECT data FROM pgboss.job WHERE ${where}`);
    return {
      add: (requests) =>
        boss.insert(
          "mail",
          requests.map((request) => ({ data: { request } })),
        ),
      async dead() {
        if ((await jobs("name = 'mail' AND state <> 'completed' LIMIT 1")).length > 0) return undefined;
        return (await jobs("name = 'mail-dead'")).map(({ data }) => [data.request.body, data.status.state]);
      },
    };
  },
};

for (const [name, open] of Object.entries(engines)) {
  test(
    `${name}: no write is doubled, and each is done or a dead letter with its true state`,
    { timeout: 900_000 },
    async (t) => {
      const [database, recipe, random] = [
        await postgres.database(),
        await writeRecipe("docs/batches.md", name),
        seeded(1),
      ];
      const workers = [];
      t.after(() => workers.forEach((worker) => worker.kill("SIGKILL")));
      const engine = await open(t, database);
      const start = () =>
        fork(new URL("worker.mjs", import.meta.url), [name, recipe, database, engine.port], { execArgv: [] });
      for (let count = 0; count < 4; count++) await once((workers[count] = start()), "message");

      const applied = [];
      let kills = 0;
      const origin = await serve(t, (call, response) => {
        const draw = random();
        if (`${call.body}`.endsWith("99")) return reply(400)(call, response);
        if (draw < 0.05) return reply(429)(call, response);
        applied.push(`${call.body}`);
        if (kills < KILLS && applied.length >= ((kills + 1) * WRITES) / (KILLS + 1)) {
          workers[kills % 4].kill("SIGKILL");
          workers[kills++ % 4] = start();
        }
        (draw < 0.07 ? reset : ok)(call, response);
      });
      const bodies = Array.from({ length: WRITES }, (_, index) => `${index}`);
      await engine.add(bodies.map((body) => ({ url: origin.url, method: "POST", body })));
      let letters;
      while (!(letters = await engine.dead())) await sleep(500, undefined, { signal: t.signal });

      const [dead, done] = [new Map(letters), new Set(applied)];
      assert.deepEqual([done.size, dead.size, kills], [applied.length, letters.length, KILLS]);
      for (const body of bodies) {
        const allowed = done.has(body) ? [undefined, "unknown"] : ["failed", "unknown"];
        assert.ok(allowed.includes(dead.get(body)), `${body} is ${dead.get(body) ?? "done"}`);
      }
      const count = (state) => letters.filter((letter) => letter[1] === state).length;
      t.diagnostic(`${WRITES - dead.size} done, ${count("failed")} failed, ${count("unknown")} unknown`);
      // Only a reset, or a kill with the write in hand, leaves doubt.
      assert.ok(count("unknown") <= WRITES * 0.05 + KILLS * 16);
    },
  );
}
