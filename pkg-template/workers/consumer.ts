import { callerMistake } from "../core/mistake.js";
import { sha256 } from "../driver/digest.js";
import type { Disposal } from "../generated/edge.js";
import type { Status } from "../index.js";
import { type Consumer, consumerOf, Delivery, type DeliveryOptions, type MessageRequest } from "../server/delivery.js";
import { checkNamespace, type ObjectNamespace, type QueueBatch, type QueueMessage } from "./platform.js";

/** A message that is not tried again. It is plain data, so it can go to another queue. */
export interface DeadLetter<Body = unknown> {
  readonly id: string;
  readonly body: Body;
  /** `failed` was not applied. `unknown` and `pending` may have been. */
  readonly status: Status;
}

interface Callbacks<Body> {
  /** Asked at each delivery, so credentials belong here and not in the message. What it throws goes to `onError`. */
  request: (body: Body, message: QueueMessage<Body>) => MessageRequest | Promise<MessageRequest>;
  /** The message is acknowledged once this has resolved. */
  deadLetter: (letter: DeadLetter<Body>) => unknown;
}

/** `maxDeliveries` is the consumer's `max_retries` plus one. */
export interface ConsumerOptions<Body = unknown> extends DeliveryOptions, Callbacks<Body> {
  /** The `JobLedger` binding. */
  ledger: ObjectNamespace;
}

/**
 * Sends each message of a Cloudflare Queues batch, then acknowledges it, delays it or hands it to `deadLetter`. Every
 * send is in the ledger before it leaves, so a redelivery never repeats a doubtful write.
 */
export async function consumeBatch<Body>(batch: QueueBatch<Body>, options: ConsumerOptions<Body>): Promise<void> {
  if (!Array.isArray(batch?.messages)) throw callerMistake("consumeBatch's first argument must be a message batch");
  const { ledger, request, deadLetter, ...others } = { ...options };
  checkNamespace(ledger, 'option "ledger"');
  for (const [name, value] of Object.entries({ request, deadLetter })) {
    if (typeof value !== "function") throw callerMistake(`option "${name}" must be a function`);
  }
  const consumer = consumerOf(ledger, batch.queue, others);
  const { atOnce, beginsWithinMs } = consumer.plan.batch;
  const [messages, lastStart] = [batch.messages.values(), Date.now() + beginsWithinMs];
  async function work(): Promise<void> {
    for (const message of messages) await consume(consumer, { request, deadLetter }, message, Date.now() <= lastStart);
  }
  await Promise.all(Array.from({ length: atOnce }, work));
}

async function consume<Body>(
  consumer: Consumer,
  app: Callbacks<Body>,
  message: QueueMessage<Body>,
  hasTime: boolean,
): Promise<void> {
  const { id, body, attempts } = message;
  let delivery = new Delivery(consumer, id, attempts);
  let disposal: Disposal | undefined;
  try {
    if (hasTime) {
      const request = await app.request(body, message);
      delivery = new Delivery(consumer, request.jobId ?? id, attempts);
      // Of the message, not of the request, which may hold a fresh signature or timestamp each time.
      disposal = await delivery.run(request, await sha256(JSON.stringify([body], bigIntAsText)));
    }
  } catch (error) {
    consumer.onError(error);
  }
  disposal ??= delivery.postpone();
  try {
    if (disposal.action === "dead") await app.deadLetter({ id, body, status: delivery.statusFor(disposal) });
    if (disposal.action !== "retry") return message.ack();
  } catch (error) {
    consumer.onError(error);
  }
  message.retry({ delaySeconds: disposal.delaySeconds });
}

function bigIntAsText(_name: string, value: unknown): unknown {
  return typeof value === "bigint" ? `${value}` : value;
}
