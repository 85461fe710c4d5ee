// The ledger on Redis: both drivers, a cluster, eviction, rights, and a server that is down or full.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Cluster, Redis } from "ioredis";
import { createClient, createCluster, RESP_TYPES } from "redis";
import { admin, redisLedger } from "resilient-fetch/server";
import { checkLedger } from "resilient-fetch/testing";
import { until } from "../support/expect.mjs";
import { startRedis, startRedisCluster } from "../support/redis.mjs";
import { fails, gate, sleep, stateOf, userOf } from "./conformance.mjs";

const [redis, nodes] = await Promise.all([startRedis({ after }), startRedisCluster({ after })]);
const PASSED = { passed: true, failures: [] };

async function connected(t, client) {
  client.on("error", () => {});
  t.after(() => (client.destroy ?? client.disconnect).call(client));
  return client.defineCommand ? client : client.connect().then(() => client);
}

const DRIVERS = {
  redis: (t, url) => connected(t, createClient({ url })),
  ioredis: (t, url) => connected(t, new Redis(url, { enableReadyCheck: false })),
};

const CLUSTERS = {
  redis: (t) => connected(t, createCluster({ rootNodes: [{ url: nodes[0].url }] })),
  ioredis: (t) => connected(t, new Cluster([nodes[0].url])),
};

for (const [driver, open] of Object.entries(DRIVERS)) {
  test(`${driver} conforms`, async (t) => {
    const client = await open(t, redis.url);
    assert.deepEqual(await checkLedger(async () => (await redis.call("FLUSHALL"), redisLedger(client))), PASSED);
  });

  test(`${driver} conforms on a cluster of three`, async (t) => {
    const ledger = redisLedger(await CLUSTERS[driver](t));
    assert.deepEqual(await checkLedger(() => ledger), PASSED);
    for (const node of nodes) assert.ok((await node.call("DBSIZE")) > 0);
  });

  test(`${driver}: a Redis that may evict is refused by name, until it may not or the app allows it`, async (t) => {
    const own = await startRedis(t, { "maxmemory-policy": "allkeys-lru" });
    await own.call("ACL", "SETUSER", "no-info", "on", ">word", "~*", "+@all", "-info");
    for (const url of [own.url.replace("//", "//no-info:word@"), own.url]) {
      const client = await open(t, url);
      const user = userOf(redisLedger(client));
      for (const policy of ["allkeys-lru", "volatile-ttl"]) {
        await own.call("CONFIG", "SET", "maxmemory-policy", policy);
        assert.deepEqual([await stateOf(user.post("a")), user.runs], [[502, "unknown"], 0]);
        assert.match(user.errors.at(-1), new RegExp(`maxmemory-policy ${policy}`));
      }
      assert.equal((await userOf(redisLedger(client, { allowEviction: true })).post("a")).status, 201);
      await own.call("CONFIG", "SET", "maxmemory-policy", "noeviction");
      assert.equal((await user.post("a")).status, 201);
    }
  });

  test(`${driver}: a user who may run neither CONFIG nor INFO is served`, async (t) => {
    await redis.call("ACL", "SETUSER", "modest", "on", ">word", "~resilient-fetch:*", "+@all", "-@dangerous");
    const user = userOf(redisLedger(await open(t, redis.url.replace("//", "//modest:word@"))));
    assert.deepEqual([(await user.post("a")).status, (await user.status("a")).status, user.errors], [201, 200, []]);
  });

  test(`${driver}: while Redis is down nothing runs, even when the queued claim lands later`, async (t) => {
    const own = await startRedis(t, { appendonly: "yes", appendfsync: "always" });
    const client = await open(t, own.url);
    const user = userOf(redisLedger(client), { leaseMs: 1000 });
    await user.post("before");
    await own.crash();
    await until(() => !client.isReady && client.status !== "ready");
    assert.deepEqual(await stateOf(user.post("during")), [502, "unknown"]);
    assert.match(user.errors.join(), /waited 1000 ms for Redis/);
    await own.start();
    await until(async () => (await user.status("before")).status === 200);
    await until(async () => (await user.status("during")).status === 404);
    assert.deepEqual([user.runs, (await user.post("after")).status], [1, 201]);
  });
}

test("one node of a cluster that may evict is enough to be refused", async (t) => {
  await nodes[2].call("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu");
  t.after(() => nodes[2].call("CONFIG", "SET", "maxmemory-policy", "noeviction"));
  await assert.rejects(admin(redisLedger(await CLUSTERS.redis(t))).list(), /allkeys-lfu/);
});

test("two servers share a key, whatever their drivers, reply types and clocks", async (t) => {
  const mapped = (await DRIVERS.redis(t, redis.url)).withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
  const scope = crypto.randomUUID();
  const [one, other] = [mapped, await DRIVERS.ioredis(t, redis.url)].map((client) =>
    userOf(redisLedger(client), { scope }),
  );
  const [held, realNow] = [gate(), Date.now];
  t.mock.method(Date, "now", () => realNow() - 3_600_000);
  const first = one.post("a", held.work);
  await held.started;
  assert.deepEqual(await stateOf(other.post("a")), [409, "pending"]);
  held.go();
  await first;
  assert.deepEqual(
    [(await other.post("a")).status, (await one.post("a")).status, one.runs + other.runs],
    [201, 201, 1],
  );
});

test("a write costs two commands, and a key prefix is honoured", async (t) => {
  const client = await connected(t, new Redis(redis.url, { keyPrefix: "app:" }));
  const user = userOf(redisLedger(client));
  await user.post("first");
  const sent = t.mock.method(client, "sendCommand");
  await user.post("second");
  assert.deepEqual([sent.mock.callCount(), (await redis.call("KEYS", "app:resilient-fetch:*")).length], [2, 2]);
});

test("a full Redis runs nothing new, and still replays", async (t) => {
  const own = await startRedis(t);
  const user = userOf(redisLedger(await DRIVERS.redis(t, own.url)));
  await user.post("before");
  await own.call("CONFIG", "SET", "maxmemory", "1");
  assert.deepEqual(
    [await stateOf(user.post("new")), (await user.post("before")).status, user.runs],
    [[502, "unknown"], 201, 1],
  );
  assert.match(user.errors.join(), /OOM/);
});

test("what has expired leaves nothing behind, and hides nothing from a list", async (t) => {
  const own = await startRedis(t);
  const ledger = redisLedger(await DRIVERS.redis(t, own.url));
  const user = userOf(ledger, { keepUnknownMs: 1, ttlMs: 1 });
  await Promise.all(Array.from({ length: 60 }, (_, key) => user.post(`${key}`, key % 6 ? fails : undefined)));
  await user.post("kept", fails, { keepUnknownMs: 60_000 });
  await sleep(10);
  const { jobs } = await admin(ledger).list({ limit: 1 });
  // Its record, its list, and the ledger's note of the short `ttlMs`.
  assert.deepEqual([jobs.map(({ jobId }) => jobId), (await own.call("KEYS", "*")).length], [["kept"], 3]);
});

const SYNCED = { appendonly: "yes", appendfsync: "always" };
const NO_INFO = ["ACL", "SETUSER", "default", "-@dangerous"];
const restart = (server) => server.crash().then(server.start);

/** Ways to lose a write. A snapshot is taken just before it. */
const LOSSES = {
  "a restart with no persistence": { lose: restart },
  "a restart from a snapshot": { snapshots: true, lose: restart },
  "a restart from a snapshot, for a user who may not run INFO": {
    before: (server) => server.call(...NO_INFO, "+save"),
    snapshots: true,
    lose: (server) => restart(server).then(() => server.call(...NO_INFO)),
  },
  "a flush": { settings: SYNCED, lose: (server) => server.call("FLUSHALL") },
  "an eviction": {
    settings: { "maxmemory-policy": "volatile-lru" },
    lose: (server) => server.call("CONFIG", "SET", "maxmemory", "1"),
  },
  "the promotion of a replica that lacked it": {
    async lose(server, t) {
      const empty = await startRedis(t, { "repl-diskless-sync-delay": 0 });
      await server.call("REPLICAOF", "127.0.0.1", empty.port);
      await until(async () => (await server.call("INFO", "replication")).includes("master_link_status:up"));
      await server.call("REPLICAOF", "NO", "ONE");
    },
  },
};

const remembered = async (user, key) => (await (await user.status(key)).json()).remembersMs;

for (const [loss, { settings, before, snapshots, lose }] of Object.entries(LOSSES)) {
  test(`after ${loss}, a look-up vouches only for the time since`, async (t) => {
    const own = await startRedis(t, settings);
    const user = userOf(redisLedger(await DRIVERS.redis(t, own.url), { allowEviction: loss === "an eviction" }));
    await before?.(own);
    await until(async () => (await remembered(user, "a")) > 0);
    if (snapshots) await own.call("SAVE");
    const sentAt = Date.now();
    assert.equal((await user.post("a")).status, 201);
    await lose(own, t);
    await until(async () => (await user.status("a")).status === 404);
    assert.ok((await remembered(user, "a")) < Date.now() - sentAt);
  });
}

test("a Redis vouches for all of its uptime, and across a restart if it syncs each write", async (t) => {
  const [plain, synced] = await Promise.all([startRedis(t), startRedis(t, SYNCED)]);
  const user = userOf(redisLedger(await DRIVERS.redis(t, synced.url)));
  await user.post("a");
  await sleep(2000);
  assert.ok((await remembered(userOf(redisLedger(await DRIVERS.redis(t, plain.url))), "b")) >= 1000);
  await restart(synced);
  await until(async () => (await user.status("a")).status === 200);
  assert.ok((await remembered(user, "b")) >= 2000);
});

test("a wrong argument is a TypeError", async (t) => {
  for (const wrong of [undefined, redis.url, {}])
    assert.throws(() => redisLedger(wrong), /takes a client of redis or ioredis/);
  const client = await DRIVERS.redis(t, redis.url);
  for (const options of [{ allowEviction: "yes" }, { alowEviction: true }]) {
    assert.throws(() => redisLedger(client, options), { name: "TypeError", message: /lowEviction/ });
  }
  await assert.rejects(userOf(redisLedger(client), { transaction: true }).post("a"), /"transaction" needs/);
});
