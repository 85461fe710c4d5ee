import { callerMistake } from "../core/bridge.js";
import { type Carry, type RoundHooks, RUN_ROUND } from "../driver/protocol.js";
import { messageFor, type Outcome, type ResilientFetch, type ResilientInit } from "../index.js";
import type { Backoff, ClientOptions, Status } from "../index.js";
import { sha256 } from "./bytes.js";
import { declaredEffect, defaultsOf } from "./client-options.js";
import { edgeCore } from "./core.js";
import { type Entry, type ErrorListener, errorListener, LedgerLink, type Terms } from "./ledger-link.js";
import { checkNamespace, type ObjectNamespace, type QueueBatch, type QueueMessage } from "./platform.js";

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

interface Disposal {
  readonly ack?: true;
  readonly delaySeconds: number;
  readonly dead?: Pick<Status, "state" | "reason" | "next">;
}

type Round = (url: string | URL, init: ResilientInit, hooks: RoundHooks) => Promise<Outcome>;

/**
 * Sends each message of a Cloudflare Queues batch, then acknowledges it, delays it or hands it to `deadLetter`. Every
 * send is in the ledger before it leaves, so a redelivery never repeats a doubtful write.
 */
export async function consumeBatch<Body>(batch: QueueBatch<Body>, options: ConsumerOptions<Body>): Promise<void> {
  if (!Array.isArray(batch?.messages)) throw callerMistake("consumeBatch's first argument must be a message batch");
  const defaults = defaultsOf(options?.client, 'option "client"');
  checkNamespace(options.ledger, 'option "ledger"');
  const settings = { ...options, client: undefined, ledger: undefined };
  const [{ terms }] = edgeCore().call<[{ terms: Terms }]>("consumer_terms", [settings, {}]);
  const consumer = { queue: batch.queue, options, defaults, settings, terms, onError: errorListener(options.onError) };
  await Promise.all(batch.messages.map((message) => new Delivery(consumer, message).run()));
}

interface Consumer<Body> {
  readonly queue: string;
  readonly options: ConsumerOptions<Body>;
  readonly defaults: ClientOptions;
  /** The options as the policy reads them. */
  readonly settings: object;
  readonly terms: Terms;
  readonly onError: ErrorListener;
}

/** Carries out what src/policy/edge/consumer.rs decides for one delivery of one message. */
class Delivery<Body> {
  readonly #consumer: Consumer<Body>;
  readonly #message: QueueMessage<Body>;
  #jobId: string;
  #task: object | undefined;
  #outcome: Outcome | undefined;

  constructor(consumer: Consumer<Body>, message: QueueMessage<Body>) {
    this.#consumer = consumer;
    this.#message = message;
    this.#jobId = message.id;
  }

  async run(): Promise<void> {
    const { options, onError } = this.#consumer;
    const { ack, dead, delaySeconds } = await this.#attempt().catch((error: unknown) => {
      onError(error);
      return this.#open({}).disposal!;
    });
    try {
      if (dead)
        await options.deadLetter({ id: this.#message.id, body: this.#message.body, status: this.#status(dead) });
      if (ack || dead) return this.#message.ack();
    } catch (error) {
      onError(error);
    }
    this.#message.retry({ delaySeconds });
  }

  async #attempt(): Promise<Disposal> {
    const { queue, options, defaults, terms, onError } = this.#consumer;
    const { url, ...init } = await options.request(this.#message.body, this.#message);
    const method = (init.method ?? "GET").toUpperCase();
    this.#jobId = init.jobId ?? this.#jobId;
    this.#task = {
      method,
      effect: declaredEffect(init.effect ?? defaults.effect, method, `${url}`),
      hasLookup: !!(init.lookup ?? defaults.lookup),
      maxRegenerations: init.maxRegenerations ?? defaults.maxRegenerations,
    };
    // Two users may choose the same id, so the scope is part of the key.
    const key = await sha256(JSON.stringify([init.scope ?? null, this.#jobId]));
    const link = new LedgerLink<Carry>(options.ledger, ["queue", queue], key, terms, onError);
    // Of the message, not of the request, which may hold a fresh signature or timestamp each time.
    const fingerprint = await sha256(JSON.stringify([this.#message.body], bigIntAsText));
    const entry = await link.ask({ command: "claim", fingerprint, resumes: true });
    const opening = this.#open(entry);
    if (!opening.carry) return opening.disposal!;

    let carry: Carry = { ...entry.content, ...opening.carry };
    const hooks: RoundHooks = { carry, onCarry: (latest) => (carry = latest), ...recordProgress(link) };
    const round = (options.client as unknown as { [RUN_ROUND]: Round })[RUN_ROUND];
    const call = { ...init, jobId: this.#jobId, maxAttempts: init.maxAttempts ?? 1 };
    this.#outcome = await link.holdDuring(() => round(url, call, hooks)).catch((error: unknown) => void onError(error));
    // With no outcome an option was wrong, and nothing was sent.
    const { state, reason, stoppedBy, retryAt } = this.#outcome ?? {
      state: carry.doubtful ? "unknown" : "failed",
      reason: "invalid_request",
      stoppedBy: "not_retryable",
    };
    const waitMs = retryAt === undefined ? 0 : retryAt - Date.now();
    const ending = { state, reason, stoppedBy, waitMs, possiblyBilled: carry.possiblyBilled };
    const { standing, disposal } = this.#decide<{ standing: string; disposal: Disposal }>("consumer_close", ending);
    await link.ask({ command: "finish", standing, waitMs, content: carry });
    return disposal;
  }

  #open({ finding, waitMs, content }: Entry<Carry>): { carry?: Carry; disposal?: Disposal } {
    return this.#decide("consumer_open", { finding, waitMs, possiblyBilled: content?.possiblyBilled });
  }

  #decide<Decision>(name: string, facts: object): Decision {
    const delivery = { delivery: this.#message.attempts, seed: Math.random() * 2 ** 32, ...this.#task, ...facts };
    return edgeCore().call<[Decision]>(name, [this.#consumer.settings, delivery])[0];
  }

  #status(dead: NonNullable<Disposal["dead"]>): Status {
    const { history: _history, ...known } = this.#outcome ?? { history: [] };
    const message = messageFor(dead, this.#consumer.defaults);
    return { ...dead, message, jobId: this.#jobId, attempts: 0, ...known } as Status;
  }
}

/** The claim says only that a send may have left. Which endpoint has the job, or that it was accepted, is news. */
function recordProgress(link: LedgerLink<Carry>): RoundHooks {
  let progress: Carry | undefined;
  return {
    onProgress: (latest) => (progress = latest),
    async gate() {
      // The progress that this request makes is reported just after this call.
      await Promise.resolve();
      if (!progress?.accepted && progress?.target?.endpoint === undefined) return true;
      return "finding" in (await link.ask({ command: "renew", content: progress }));
    },
  };
}

function bigIntAsText(_name: string, value: unknown): unknown {
  return typeof value === "bigint" ? `${value}` : value;
}
