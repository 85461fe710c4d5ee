// A Redis of the test's own, in a temporary folder and on a loopback port.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { closedPort } from "./server.mjs";

const freePort = async () => Number(new URL(await closedPort()).port);

async function eventually(check) {
  for (let tries = 0; !(await check().catch(() => false)); tries++) {
    if (tries === 1200) throw new Error("Redis did not start");
    await sleep(50);
  }
}

const cleanUps = [];
process.on("exit", () => cleanUps.forEach((cleanUp) => cleanUp()));

/** `settings` are those of redis.conf. `crash` kills it, and so does the end of test `t`. */
export async function startRedis(t, settings = {}) {
  const [dir, port] = [mkdtempSync(join(tmpdir(), "resilient-fetch-")), await freePort()];
  const args = Object.entries({ bind: "127.0.0.1", port, dir, save: "", ...settings }).flatMap(([name, value]) => [
    `--${name}`,
    `${value}`,
  ]);
  let child;
  cleanUps.push(() => (child.kill("SIGKILL"), rmSync(dir, { recursive: true, force: true, maxRetries: 5 })));
  const server = {
    port,
    url: `redis://127.0.0.1:${port}`,
    /** The reply to one command, on a connection of its own. */
    async call(...command) {
      const client = new Redis(server.url, { retryStrategy: null, enableReadyCheck: false }).on("error", () => {});
      return client.call(...command).finally(() => client.disconnect());
    },
    async start() {
      child = spawn("redis-server", args, { stdio: "ignore" });
      await eventually(async () => (await server.call("DBSIZE")) >= 0);
    },
    crash: async () => child.kill("SIGKILL") && once(child, "exit"),
  };
  await server.start();
  t?.after(server.crash);
  return server;
}

/** Three nodes, with a third of the slots each. */
export async function startRedisCluster(t) {
  const nodes = [];
  for (const first of [0, 5462, 10_924]) {
    const bus = await freePort();
    const node = await startRedis(t, { "cluster-enabled": "yes", "cluster-port": bus });
    await node.call("CLUSTER", "ADDSLOTSRANGE", first, Math.min(first + 5461, 16_383));
    await node.call("CLUSTER", "SET-CONFIG-EPOCH", nodes.length + 1);
    await nodes[0]?.call("CLUSTER", "MEET", "127.0.0.1", node.port, bus);
    nodes.push(node);
  }
  for (const node of nodes)
    await eventually(async () => (await node.call("CLUSTER", "INFO")).includes("cluster_state:ok"));
  return nodes;
}
