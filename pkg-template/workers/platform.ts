// The parts of the Workers API that this entry uses, so that it needs no types package and loads anywhere.

import { callerMistake } from "../core/mistake.js";

/** A Durable Object binding, such as `env.LEDGER`. */
export interface ObjectNamespace {
  idFromName(name: string): unknown;
  get(id: never): { fetch(url: string, init: never): Promise<unknown> };
}

export type SqlValue = ArrayBuffer | string | number | null;

/** What the constructor of a SQLite Durable Object is given. */
export interface ObjectState {
  readonly storage: {
    readonly sql: { exec(query: string, ...bindings: SqlValue[]): { toArray(): Record<string, SqlValue>[] } };
    get(key: string): Promise<unknown>;
    put(key: string, value: unknown): Promise<void>;
    deleteAll(): Promise<void>;
    getAlarm(): Promise<number | null>;
    setAlarm(at: number): Promise<void>;
    sync(): Promise<void>;
    transactionSync<Result>(work: () => Result): Result;
  };
  blockConcurrencyWhile<Result>(work: () => Promise<Result>): Promise<Result>;
}

export interface QueueMessage<Body = unknown> {
  readonly id: string;
  readonly body: Body;
  /** Deliveries so far, this one included. */
  readonly attempts: number;
  ack(): void;
  retry(options: { delaySeconds: number }): void;
}

export interface QueueBatch<Body = unknown> {
  readonly queue: string;
  readonly messages: readonly QueueMessage<Body>[];
}

export function checkNamespace(namespace: ObjectNamespace, what: string): void {
  if (typeof namespace?.idFromName !== "function") throw callerMistake(`${what} must be a Durable Object binding`);
}

/** Each call makes its own stub: one belongs to the request that made it, and stays broken after an error. */
export async function post(namespace: ObjectNamespace, name: string, body: BodyInit): Promise<Response> {
  const stub = namespace.get(namespace.idFromName(name) as never);
  const response = (await stub.fetch("https://object.invalid/", { method: "POST", body } as never)) as Response;
  if (!response.ok) throw new Error(`resilient-fetch: the Durable Object answered ${response.status}`);
  return response;
}

/** An object has one alarm, so it is only ever brought forward. */
export async function wakeBy({ storage }: ObjectState, at: number): Promise<void> {
  if (at < ((await storage.getAlarm()) ?? Infinity)) await storage.setAlarm(at);
}
