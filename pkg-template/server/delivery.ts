// One delivery of one job of any engine. src/policy/server/consumer.rs decides what becomes of it.

import { callerMistake } from "../core/mistake.js";
import { attempt } from "../driver/callbacks.js";
import { type ClientLink, linkOf, type RoundHooks } from "../driver/client-link.js";
import { sha256 } from "../driver/digest.js";
import type { Checkpoint, DeliveryPlan, Delivery as Facts, Disposal } from "../generated/edge.js";
import type { Backoff, Outcome, ResilientFetch, ResilientInit, Status } from "../index.js";
import { messageFor } from "../messages/index.js";
import { decide } from "./core.js";
import { type ErrorListener, errorListener, LedgerLink } from "./ledger-link.js";
import { type AnyLedger, ledgerOf } from "./run.js";
import type { Ledger } from "./store.js";

/** The call that a job stands for. `jobId` defaults to the job's id, and `maxAttempts` to 1 a delivery. */
export type MessageRequest = ResilientInit & { url: string | URL };

/** What `deliver` and `consumeBatch` both take. */
export interface DeliveryOptions {
  client: ResilientFetch;
  /** The last delivery ends as a dead letter. Default 4. */
  maxDeliveries?: number | undefined;
  /** Between deliveries. Default `{ baseMs: 10_000, factor: 3, maxMs: 3_600_000, jitter: "equal" }`. */
  backoff?: Backoff | undefined;
  /** How long a job is remembered. It must outlast the engine's own copy. Default 15 days. */
  ttlMs?: number | undefined;
  /** A delivery that is not heard from for this long is taken to have been cut off. Default 15 000. */
  leaseMs?: number | undefined;
  /** Gets a wrong option of the request, and the ledger's errors. Default `console.error`. */
  onError?: ((error: unknown) => unknown) | undefined;
}

export interface DeliverOptions extends DeliveryOptions {
  /** With `id` and the request's `scope`, it names the job. */
  queue: string;
  id: string | number;
  request: MessageRequest;
  /** The number of this delivery, from 1. Without it, no job is given up for its count of deliveries. */
  attempt?: number | undefined;
}

export interface Delivered {
  /** What to tell the engine: the job is done, is to come again after `delayMs`, or is a dead letter. */
  readonly action: "done" | "retry" | "dead";
  readonly delayMs: number;
  /** `failed` was not applied. `unknown` and `pending` may have been. */
  readonly status: Status;
  /** Only the delivery that sent the request has it. */
  readonly response: Response | undefined;
}

/** What the deliveries of one queue share. */
export interface Consumer {
  readonly queue: string;
  readonly ledger: Ledger;
  readonly client: ClientLink;
  /** The options as the policy reads them. */
  readonly settings: object;
  readonly plan: DeliveryPlan;
  readonly onError: ErrorListener;
}

export function consumerOf(ledger: AnyLedger, queue: string, { client, ...settings }: DeliveryOptions): Consumer {
  const link = linkOf(client, 'option "client"');
  const plan = decide((policy) => policy.planDelivery(settings));
  return { queue, ledger: ledgerOf(ledger), client: link, settings, plan, onError: errorListener(settings.onError) };
}

/**
 * Makes a job's request once, whichever worker is given the job and however often. Each send is in the ledger before it
 * leaves. It rejects only for a mistake in its own options.
 */
export async function deliver(ledger: AnyLedger, options: DeliverOptions): Promise<Delivered> {
  if (typeof options !== "object" || !options) throw callerMistake("deliver's options must be an object");
  const { queue, id, request, attempt: number, ...others } = options;
  decide((policy) => policy.checkDelivery({ queue, id, attempt: number, url: request?.url && `${request.url}` }));
  const delivery = new Delivery(consumerOf(ledger, queue, others), `${id}`, number);
  // The request may hold a fresh signature or timestamp each time, so the id says all that there is to compare.
  const disposal = await delivery.run(request, "");
  const [{ action, delayMs }, response] = [disposal, delivery.response];
  return { action, delayMs: action === "retry" ? delayMs : 0, status: delivery.statusFor(disposal), response };
}

export class Delivery {
  readonly #consumer: Consumer;
  readonly #id: string;
  readonly #facts: Facts;
  #jobId: string;
  #outcome: Outcome | undefined;

  constructor(consumer: Consumer, id: string, number: number | undefined) {
    this.#consumer = consumer;
    this.#id = this.#jobId = id;
    this.#facts = { number: number ?? 0, task: undefined };
  }

  get response(): Response | undefined {
    return this.#outcome?.response;
  }

  /** For a delivery that could not begin. */
  postpone(): Disposal {
    return decide((policy) => policy.postponeDelivery(this.#consumer.settings, this.#facts));
  }

  /** A later delivery with another `fingerprint` is a conflict. */
  async run({ url, ...given }: MessageRequest, fingerprint: string): Promise<Disposal> {
    const { queue, ledger, settings, client, plan, onError } = this.#consumer;
    this.#jobId = given.jobId ?? this.#id;
    const init = { ...given, jobId: this.#jobId, maxAttempts: given.maxAttempts ?? plan.maxAttempts };
    // A mistake comes up again in the round, by when the ledger has said whether an earlier delivery left doubt.
    this.#facts.task = await attempt(() => client.preview(url, { ...init, body: null }).plan);
    // Two users may choose the same id, so the scope is part of the key.
    const key = await sha256(JSON.stringify([init.scope ?? null, this.#id]));
    const { expiry, timeouts } = plan;
    const link = new LedgerLink<Checkpoint>({ ledger, book: ["queue", queue], key, expiry, timeouts, onError });
    const entry = await link.ask({ command: "claim", fingerprint, resumes: true, job: { jobId: this.#id } });
    const opening = decide((policy) => policy.openDelivery(settings, this.#facts, entry, entry.content));
    if (opening.kind === "dispose") return opening.disposal;

    const checkpoint = await link.holdDuring(() => this.#round(link, url, init, opening.checkpoint));
    const closing = decide((policy) =>
      policy.closeDelivery(settings, this.#facts, this.#outcome, checkpoint, Date.now()),
    );
    await link.ask(closing.command, checkpoint);
    return closing.disposal;
  }

  /** Plain data, so that it can go to another queue. */
  statusFor({ status }: Disposal): Status {
    const { history: _history, ...known } = this.#outcome ?? { history: [] };
    const message = messageFor(status, this.#consumer.client.options);
    return { ...status, message, jobId: this.#jobId, attempts: 0, ...known } as Status;
  }

  /** Gives what the next delivery has to know. */
  async #round(
    link: LedgerLink<Checkpoint>,
    url: string | URL,
    init: ResilientInit,
    checkpoint: Checkpoint,
  ): Promise<Checkpoint> {
    const hooks: RoundHooks = {
      checkpoint,
      // The client remembers ids too, and must not take one queue's job for another's.
      owner: this.#consumer.queue,
      async gate(_request, snapshot) {
        if (!decide((policy) => policy.isNews(snapshot.checkpoint))) return true;
        return "finding" in (await link.ask({ command: "renew" }, snapshot.checkpoint));
      },
      onEnd: (last) => (checkpoint = last),
    };
    try {
      this.#outcome = await this.#consumer.client.runRound(url, init, hooks);
    } catch (error) {
      this.#consumer.onError(error);
    }
    return checkpoint;
  }
}
