// A Worker's side of the ledger. src/policy/edge/ledger.rs says what the words mean.

import { notify } from "../driver/callbacks.js";
import { type Bytes, pack, sha256, unpack } from "./bytes.js";
import { type ObjectNamespace, post } from "./platform.js";

export interface Terms {
  readonly leaseMs: number;
  readonly ttlMs: number;
  readonly renewEveryMs: number;
}

export type Command =
  | { command: "claim"; fingerprint: string; resumes?: true }
  | { command: "finish"; standing: string; waitMs?: number; content?: object | undefined }
  | { command: "renew"; content?: object }
  | { command: "read" };

export type Order = Command & { key: string; token: string; terms: Terms | undefined };

/** With no `finding`, the ledger could not be reached. */
export interface Entry<Content> {
  readonly finding?: string;
  readonly waitMs?: number;
  readonly content?: Content | undefined;
  readonly body?: Bytes;
}

export type ErrorListener = (error: unknown) => unknown;

/** A deploy resets every Durable Object, which fails the requests that are in flight. */
const PAUSES_MS = [50, 250];

/** One key, as one run sees it. */
export class LedgerLink<Content extends object> {
  readonly #token = crypto.randomUUID();
  readonly #namespace: ObjectNamespace;
  readonly #book: readonly string[];
  readonly #key: string;
  readonly #terms: Terms | undefined;
  readonly #onError: ErrorListener;

  /** Each `book` has a Durable Object of its own. */
  constructor(
    namespace: ObjectNamespace,
    book: readonly [kind: "scope" | "queue", name: string],
    key: string,
    terms: Terms | undefined,
    onError: ErrorListener,
  ) {
    this.#namespace = namespace;
    this.#book = book;
    this.#key = key;
    this.#terms = terms;
    this.#onError = onError;
  }

  /** Never rejects. */
  async ask(command: Command, body?: Bytes): Promise<Entry<Content>> {
    // Hashed, since a scope may be a credential.
    const name = await sha256(JSON.stringify(this.#book));
    const order: Order = { ...command, key: this.#key, token: this.#token, terms: this.#terms };
    for (let tries = 0; ; tries++) {
      try {
        const [entry, kept] = await unpack<Entry<Content>>(await post(this.#namespace, name, pack(order, body)));
        return { ...entry, body: kept };
      } catch (error) {
        const pause = PAUSES_MS[tries];
        if (pause === undefined || (error as { overloaded?: boolean } | undefined)?.overloaded) {
          this.#onError(error);
          return {};
        }
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    }
  }

  /** Renews the lease while `work` runs. If the request is cut off, the renewals stop with it. */
  async holdDuring<Result>(work: () => Promise<Result>): Promise<Result> {
    const timer = setInterval(() => void this.ask({ command: "renew" }), this.#terms!.renewEveryMs);
    try {
      return await work();
    } finally {
      clearInterval(timer);
    }
  }
}

/** An error that has no caller to be thrown to goes to `onError`, or else to the Worker's log. */
export function errorListener(onError: ErrorListener = console.error): ErrorListener {
  return (error) => notify(onError, error);
}
