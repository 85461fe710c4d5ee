// The little that the ledger needs of `redis` and `ioredis`, in which their single and cluster clients agree.

import { callerMistake } from "../../core/mistake.js";

/** A client or cluster of `redis` or `ioredis`. */
export type RedisClient =
  | { evalSha(...args: never[]): unknown; eval(...args: never[]): unknown }
  | { evalsha(...args: never[]): unknown; eval(...args: never[]): unknown };

type Command = (...args: unknown[]) => Promise<unknown>;

export class RedisScripts {
  readonly #client: Record<string, Command>;
  readonly #isIoredis: boolean;
  readonly #digests = new Map<string, string>();

  constructor(client: RedisClient) {
    this.#client = client as unknown as Record<string, Command>;
    const has = (name: string): boolean => typeof this.#client?.[name] === "function";
    this.#isIoredis = has("defineCommand");
    if (!has(this.#isIoredis ? "evalsha" : "evalSha"))
      throw callerMistake("redisLedger takes a client of redis or ioredis");
  }

  /** Gives the script's list of results as text, whatever types the app has mapped them to. */
  async run(script: string, keys: string[], values: string[]): Promise<string[]> {
    const client = this.#client;
    const args = this.#isIoredis ? [keys.length, ...keys, ...values] : [{ keys, arguments: values }];
    const digest = this.#digests.get(script) ?? (await this.#digest(script));
    const results = await client[this.#isIoredis ? "evalsha" : "evalSha"]!(digest, ...args).catch((error: unknown) => {
      // This node has not seen the script since it started.
      if (!`${(error as Error | undefined)?.message}`.includes("NOSCRIPT")) throw error;
      return client["eval"]!(script, ...args);
    });
    return (results as unknown[]).map(String);
  }

  /** A setting's value, or nothing if this user or client cannot ask. */
  async setting(name: string): Promise<string | undefined> {
    const client = this.#client;
    try {
      const reply = await (this.#isIoredis ? client["config"]!("GET", name) : client["configGet"]!(name));
      const value = (reply instanceof Map ? [...reply.values()] : Object.values(reply as object)).at(-1) as unknown;
      return value === undefined ? undefined : `${value as string}`;
    } catch {
      return undefined;
    }
  }

  async #digest(script: string): Promise<string> {
    const bytes = new Uint8Array(await crypto.subtle.digest("SHA-1", new TextEncoder().encode(script)));
    const digest = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    this.#digests.set(script, digest);
    return digest;
  }
}
