import type { Backoff, ResilientFetch, ResilientInit, Status } from "../index.js";
import type { ObjectNamespace, QueueMessage } from "./platform.js";

/** The call that a message stands for. `jobId` defaults to the message's id, and `maxAttempts` to 1 a delivery. */
export type MessageRequest = ResilientInit & { url: string | URL };

/** A message that is not tried again. It is plain data, so it can go to another queue. */
export interface DeadLetter<Body = unknown> {
  readonly id: string;
  readonly body: Body;
  /** `failed` was not applied. `unknown` and `pending` may have been. */
  readonly status: Status;
}

export interface ConsumerOptions<Body = unknown> {
  client: ResilientFetch;
  /** The `JobLedger` binding. */
  ledger: ObjectNamespace;
  /** Asked at each delivery, so credentials belong here and not in the message. */
  request: (body: Body, message: QueueMessage<Body>) => MessageRequest | Promise<MessageRequest>;
  /** The message is acknowledged once this has resolved. */
  deadLetter: (letter: DeadLetter<Body>) => unknown;
  /** The consumer's `max_retries` plus one. Default 4. */
  maxDeliveries?: number | undefined;
  /** Between deliveries. Default `{ baseMs: 10_000, factor: 3, maxMs: 3_600_000, jitter: "equal" }`. */
  backoff?: Backoff | undefined;
  /** How long a job is remembered. Default 15 days, since Queues keeps a message for up to 14. */
  ttlMs?: number | undefined;
  /** A delivery that is not heard from for this long is taken to have been cut off. Default 15 000. */
  leaseMs?: number | undefined;
  /** Gets what `request` and `deadLetter` threw, wrong options, and the ledger's errors. Default `console.error`. */
  onError?: ((error: unknown) => unknown) | undefined;
}
