import { callerMistake } from "../../core/mistake.js";
import type { Ledger } from "../store.js";
import { fromLatin1, toLatin1 } from "./binary.js";
import { idListedAs, ledgerOn } from "./custom.js";
import type { LedgerStore, RecordChange } from "./ledger-store.js";
import { checkedOptions } from "./options.js";
import { type RedisClient, RedisScripts } from "./redis-client.js";
import { INFO, RANGE, READ, READ_LISTED, REMOVE, WHOLE_SINCE, WRITE } from "./redis-scripts.js";

export interface RedisLedgerOptions {
  /** Use a Redis whose `maxmemory-policy` may evict keys. A write whose key is evicted can run again. Default `false`. */
  allowEviction?: boolean | undefined;
}

/** A record and its list must be in one slot of a cluster, so there are many lists. This is in stored names. */
const SHARDS: string[] = /* @__PURE__ */ Array.from({ length: 64 }, (_, shard) => `resilient-fetch:{${shard}}:`);
/** A failover or an operator can change the policy under a running app. */
const POLICY_TRUSTED_MS = 60_000;

const listOf = (shard: string): string => `${shard}listed`;
const markOf = (shard: string): string => `${shard}whole`;
const shardOf = (id: string): string => SHARDS[Number.parseInt(id.slice(0, 2), 16) % SHARDS.length]!;

function keysOf(id: string): string[] {
  const shard = shardOf(id);
  return [shard + id, listOf(shard)];
}

const ledgers = new WeakMap<object, Map<boolean, Ledger<never>>>();

/** A ledger on a client or cluster of `redis` or `ioredis`. It does no I/O until it is used, and has no transactions. */
export function redisLedger(client: RedisClient, options: RedisLedgerOptions = {}): Ledger<never> {
  const scripts = new RedisScripts(client);
  const { allowEviction = false } = checkedOptions("redisLedger", options, ["allowEviction"]);
  if (typeof allowEviction !== "boolean") throw callerMistake('option "allowEviction" must be true or false');
  const own = ledgers.get(client) ?? new Map<boolean, Ledger<never>>();
  if (!own.has(allowEviction)) own.set(allowEviction, ledgerOn(new RedisStore(scripts, allowEviction), "Redis"));
  ledgers.set(client, own);
  return own.get(allowEviction)!;
}

class RedisStore implements LedgerStore {
  readonly #scripts: RedisScripts;
  #trustedUntil: number;
  #vetting: Promise<void> | undefined;
  /** Then one mark speaks for every shard. */
  #isOneNode = false;

  constructor(scripts: RedisScripts, allowEviction: boolean) {
    this.#scripts = scripts;
    this.#trustedUntil = allowEviction ? Infinity : -Infinity;
  }

  async read(id: string, { after, limit }: { after: number; limit: number }): ReturnType<LedgerStore["read"]> {
    const [now, value, ...chunks] = await this.#run(READ, keysOf(id), [`${after}`, `${limit}`]);
    return { now: Number(now), value: value || undefined, chunks: chunks.map(fromLatin1) };
  }

  write(id: string, expected: string | undefined, change: RecordChange): ReturnType<LedgerStore["write"]> {
    const { value, expiresAt, listedAs = "", clear, chunk } = change;
    const added = chunk ? [`${chunk.number}`, toLatin1(chunk.bytes)] : ["", ""];
    return this.#change(WRITE, id, [expected ?? "", value, `${expiresAt}`, listedAs, clear ? "1" : "0", ...added]);
  }

  remove(id: string, expected: string): ReturnType<LedgerStore["remove"]> {
    return this.#change(REMOVE, id, [expected]);
  }

  async list(after: string, limit: number): ReturnType<LedgerStore["list"]> {
    const ranges = await Promise.all(SHARDS.map((shard) => this.#run(RANGE, [listOf(shard)], [after, `${limit}`])));
    const first = ranges
      .flatMap((range) => range.slice(1))
      .toSorted()
      .slice(0, limit);
    const read = await Promise.all(
      first.map((listedAs) => this.#run(READ_LISTED, keysOf(idListedAs(listedAs)), [listedAs])),
    );
    const records = first
      .map((listedAs, index) => ({ listedAs, value: read[index]![1]! }))
      .filter(({ value }) => value);
    // All of these had expired, which does not mean that there are no more.
    if (records.length === 0 && first.length > 0) return this.list(first.at(-1)!, limit);
    return { now: Number(ranges[0]![0]), records };
  }

  async ageMs(id: string): Promise<number> {
    const [now, since] = await this.#run(WHOLE_SINCE, [markOf(this.#isOneNode ? SHARDS[0]! : shardOf(id))], [""]);
    return Math.max(Number(now) - Number(since), 0);
  }

  async #change(script: string, id: string, values: string[]): Promise<{ now: number; written: boolean }> {
    const [now, written] = await this.#run(script, keysOf(id), values);
    return { now: Number(now), written: written === "1" };
  }

  /** A look-up is refused too, since an evicted key would look as if it had never come. */
  async #run(script: string, keys: string[], values: string[]): Promise<string[]> {
    if (performance.now() >= this.#trustedUntil) {
      await (this.#vetting ??= this.#refuseEviction().finally(() => (this.#vetting = undefined)));
    }
    return this.#scripts.run(script, keys, values);
  }

  async #refuseEviction(): Promise<void> {
    const infoOf = async (shard: string): Promise<string> => (await this.#scripts.run(INFO, [listOf(shard)], []))[0]!;
    const first = await infoOf(SHARDS[0]!);
    const infos = first.includes("cluster_enabled:1") ? await Promise.all(SHARDS.map(infoOf)) : [first];
    const policies = infos.map((info) => /^maxmemory_policy:(\S+)/m.exec(info)?.[1]);
    if (!policies[0]) policies.push(await this.#scripts.setting("maxmemory-policy"));
    // Every record has an expiry time, so the `volatile` policies evict them too.
    const evicting = policies.find((policy) => policy && policy !== "noeviction");
    if (evicting) {
      const complaint = `Redis has maxmemory-policy ${evicting}, so it may forget a key and let a write run twice`;
      const error = new Error(`resilient-fetch: ${complaint}; set it to noeviction, or pass { allowEviction: true }`);
      // Asking again at once would get the same answer.
      throw Object.assign(error, { overloaded: true });
    }
    this.#isOneNode = first.includes("cluster_enabled:0");
    // Only a mark from before a restart can show that the log brought every key back.
    if (this.#isOneNode && first.includes("aof_enabled:1")) {
      await this.#scripts.run(
        WHOLE_SINCE,
        [markOf(SHARDS[0]!)],
        [(await this.#scripts.setting("appendfsync")) ?? "no"],
      );
    }
    this.#trustedUntil = performance.now() + POLICY_TRUSTED_MS;
  }
}
