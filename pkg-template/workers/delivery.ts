import { attempt } from "../driver/callbacks.js";
import type { ClientLink, RoundHooks } from "../driver/client-link.js";
import { sha256 } from "../driver/digest.js";
import type { BatchPlan, Carry, Delivery as Facts, Disposal, LastStatus } from "../generated/edge.js";
import { messageFor, type Outcome, type ResilientInit, type Status } from "../index.js";
import type { ConsumerOptions } from "./consumer-options.js";
import { decide } from "../server/core.js";
import { type ErrorListener, LedgerLink } from "../server/ledger-link.js";
import { objectLedger } from "../server/stores/durable-object.js";
import type { QueueMessage } from "./platform.js";

/** What the deliveries of one batch share. */
interface Consumer<Body> {
  readonly queue: string;
  readonly options: ConsumerOptions<Body>;
  /** The options as the policy reads them. */
  readonly settings: object;
  readonly client: ClientLink;
  readonly plan: BatchPlan;
  readonly onError: ErrorListener;
}

/** Carries out what src/policy/edge/consumer.rs decides for one delivery of one message. */
export class Delivery<Body> {
  readonly #consumer: Consumer<Body>;
  readonly #message: QueueMessage<Body>;
  readonly #facts: Facts;
  #jobId: string;
  #outcome: Outcome | undefined;

  constructor(consumer: Consumer<Body>, message: QueueMessage<Body>) {
    this.#consumer = consumer;
    this.#message = message;
    this.#facts = { number: message.attempts, task: undefined };
    this.#jobId = message.id;
  }

  async run(): Promise<void> {
    const { settings, onError } = this.#consumer;
    const message = this.#message;
    const disposal = await this.#attempt().catch((error: unknown) => {
      onError(error);
      return decide((policy) => policy.postponeDelivery(settings, this.#facts));
    });
    if (disposal.kind === "ack") return message.ack();
    if (disposal.kind === "dead_letter" && (await this.#handOver(disposal.status))) return message.ack();
    message.retry({ delaySeconds: disposal.delaySeconds });
  }

  async #attempt(): Promise<Disposal> {
    const { queue, options, settings, client, plan, onError } = this.#consumer;
    const { url, ...given } = await options.request(this.#message.body, this.#message);
    this.#jobId = given.jobId ?? this.#jobId;
    const init = { ...given, jobId: this.#jobId, maxAttempts: given.maxAttempts ?? plan.maxAttempts };
    // A mistake comes up again in the round, by when the ledger has said whether an earlier delivery left doubt.
    this.#facts.task = await attempt(() => client.preview(url, { ...init, body: null }).plan);
    // Two users may choose the same id, so the scope is part of the key.
    const key = await sha256(JSON.stringify([init.scope ?? null, this.#jobId]));
    const book = ["queue", queue] as const;
    const link = new LedgerLink<Carry>({
      ledger: objectLedger(options.ledger),
      book,
      key,
      expiry: plan.expiry,
      onError,
    });
    // Of the message, not of the request, which may hold a fresh signature or timestamp each time.
    const fingerprint = await sha256(JSON.stringify([this.#message.body], bigIntAsText));
    const entry = await link.ask({ command: "claim", fingerprint, resumes: true });
    const opening = decide((policy) => policy.openDelivery(settings, this.#facts, entry, entry.content));
    if (opening.kind === "dispose") return opening.disposal;

    const carry = await link.holdDuring(() => this.#round(link, url, init, opening.carry));
    const closing = decide((policy) => policy.closeDelivery(settings, this.#facts, this.#outcome, carry, Date.now()));
    await link.ask(closing.command, carry);
    return closing.disposal;
  }

  /** Gives what the next delivery has to know. */
  async #round(link: LedgerLink<Carry>, url: string | URL, init: ResilientInit, carry: Carry): Promise<Carry> {
    const hooks: RoundHooks = {
      carry,
      async gate(_request, checkpoint) {
        if (!decide((policy) => policy.isNews(checkpoint.carry))) return true;
        return "finding" in (await link.ask({ command: "renew" }, checkpoint.carry));
      },
      onEnd: (last) => (carry = last),
    };
    try {
      this.#outcome = await this.#consumer.client.runRound(url, init, hooks);
    } catch (error) {
      this.#consumer.onError(error);
    }
    return carry;
  }

  /** Says whether `deadLetter` took the message. */
  async #handOver(last: LastStatus): Promise<boolean> {
    const { id, body } = this.#message;
    try {
      await this.#consumer.options.deadLetter({ id, body, status: this.#status(last) });
      return true;
    } catch (error) {
      this.#consumer.onError(error);
      return false;
    }
  }

  #status(last: LastStatus): Status {
    const { history: _history, ...known } = this.#outcome ?? { history: [] };
    const message = messageFor(last, this.#consumer.client.options);
    return { ...last, message, jobId: this.#jobId, attempts: 0, ...known } as Status;
  }
}

function bigIntAsText(_name: string, value: unknown): unknown {
  return typeof value === "bigint" ? `${value}` : value;
}
