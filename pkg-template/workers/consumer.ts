import { callerMistake } from "../core/mistake.js";
import { linkOf } from "../driver/client-link.js";
import type { ConsumerOptions } from "./consumer-options.js";
import { decide } from "../server/core.js";
import { Delivery } from "./delivery.js";
import { errorListener } from "../server/ledger-link.js";
import { checkNamespace, type QueueBatch } from "./platform.js";

/**
 * Sends each message of a Cloudflare Queues batch, then acknowledges it, delays it or hands it to `deadLetter`. Every
 * send is in the ledger before it leaves, so a redelivery never repeats a doubtful write.
 */
export async function consumeBatch<Body>(batch: QueueBatch<Body>, options: ConsumerOptions<Body>): Promise<void> {
  if (!Array.isArray(batch?.messages)) throw callerMistake("consumeBatch's first argument must be a message batch");
  const client = linkOf(options?.client, 'option "client"');
  checkNamespace(options.ledger, 'option "ledger"');
  const settings = { ...options, client: undefined, ledger: undefined };
  const plan = decide((policy) => policy.planBatch(settings));
  const consumer = { queue: batch.queue, options, settings, client, plan, onError: errorListener(options.onError) };
  await Promise.all(batch.messages.map((message) => new Delivery(consumer, message).run()));
}
