// What the ledger needs of a store. src/policy/edge/order.rs says what the words mean, and ledger.rs what they do.

import { sha256 } from "../driver/digest.js";
import type { Order, Pace, Patience, Receipt, StreamOrder, StreamView, Trace } from "../generated/edge.js";
import type { Bytes } from "./bytes.js";
import type { Loan } from "./loan.js";
import type { Deadline } from "./waiting.js";

/** Where keys and answers are kept. `Tx` is what a handler in a transaction gets. Its members are not public. */
export interface Ledger<Tx = unknown> {
  readonly hasTransactions: boolean;
  readonly pace: Pace;
  open(place: Place): Promise<Slot<Tx>>;
  openStream(place: Place): Promise<StreamSlot>;
}

export interface Place {
  /** Keys in different books never meet. This form is hashed into what is stored. */
  readonly book: readonly [kind: "scope" | "once" | "queue" | "stream", name: string];
  readonly key: string;
  /** A queue's consumer has none: it uses only `JobLedger`, whose waits the platform bounds. */
  readonly patience?: Patience;
  /** For work that no order waits for. */
  readonly onError: (error: unknown) => unknown;
}

/** One key, as one run sees it. */
export interface Slot<Tx> {
  /** Reads the row, asks the policy and makes its change, as one step. An error marked `overloaded` is not retried. */
  carryOut(order: Order, body?: Bytes): Promise<Entry>;
  /** Claims the key in a new transaction. If that is not granted, it gives the entry and leaves nothing open. */
  begin?(claim: Order): Promise<Entry | Transaction<Tx>>;
}

/** A receipt, and what was kept with the key's row. */
export interface Entry<Content = unknown> extends Receipt {
  readonly content?: Content | undefined;
  readonly body?: Bytes | undefined;
}

export interface Transaction<Tx> {
  readonly connection: Tx;
  readonly loan: Loan;
  /** Says whether the claim was still there to finish. */
  record(finish: Order, body?: Bytes): Promise<boolean>;
  commit(): Promise<void>;
  /** May follow a commit that failed. */
  rollBack(): Promise<Trace>;
  /** Gives the connection back. */
  close(): void;
}

/** One stream, as one request sees it. src/policy/edge/resumable/record.rs says what an order does. */
export interface StreamSlot {
  /** Reads the record, asks the policy and makes its change, as one step. */
  carryOut(order: StreamOrder, batch: Bytes | undefined, deadline: Deadline): Promise<StreamEntry>;
}

export interface StreamEntry {
  readonly view: StreamView;
  /** The first of the batches that hold events after the order's `after`, joined. */
  readonly stored?: Bytes | undefined;
}

/** A row's name in a store that keeps all books together. Hashed, since a scope may be a credential. */
export function idOf({ book, key }: Place): Promise<string> {
  return sha256(JSON.stringify([...book, key]));
}
