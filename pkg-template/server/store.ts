// What the ledger needs of a store. src/policy/server/order.rs says what the words mean, and ledger.rs what they do.

import type {
  OpenState,
  Order,
  Pace,
  Timeouts,
  Receipt,
  Row,
  StreamOrder,
  StreamView,
  Trace,
} from "../generated/edge.js";
import type { Bytes } from "./bytes.js";
import { sha256 } from "./hash.js";
import type { Loan } from "./loan.js";
import type { Deadline } from "./waiting.js";

/** Where keys and answers are kept. `Tx` is what a handler in a transaction gets. Its members are not public. */
export interface Ledger<Tx = unknown> {
  readonly hasTransactions: boolean;
  readonly pace: Pace;
  open(place: Place): Promise<Slot<Tx>>;
  openStream(place: Place): Promise<StreamSlot>;
  /** The key that `listOpen` gave this id to, or nothing if it cannot be one. */
  openListed(id: string, access: Access): Slot<Tx> | undefined;
  /** The next keys that are running or in doubt, oldest first. None means that there are no more. */
  listOpen(query: OpenKeysQuery, access: Access): Promise<OpenKey[]>;
  /** For a ledger that can lose what it holds, as by a restart: for how long it has lost nothing near this key. */
  ageMs?(place: Place): number | Promise<number>;
}

export interface Access {
  readonly timeouts?: Timeouts;
  /** For work that no order waits for. */
  readonly onError: (error: unknown) => unknown;
}

export interface Place extends Access {
  /** Keys in different books never meet. This form is hashed into what is stored. */
  readonly book: readonly [kind: "scope" | "once" | "queue" | "stream" | "ledger", name: string];
  readonly key: string;
}

/** Where a key comes in a listing. One with no start time has 0. */
export interface Position {
  readonly startedAt: number;
  readonly id: string;
}

export interface OpenKeysQuery {
  readonly after: Position;
  readonly limit: number;
  /** A store may give keys in other states too. */
  readonly state: OpenState;
  readonly scope: string | undefined;
}

export interface OpenKey extends Position {
  /** There is none if the key turned out to be settled, or in another scope. */
  readonly stored: StoredRow | undefined;
  /** By the store's clock. */
  readonly now: number;
}

export interface StoredRow extends Row {
  /** The JSON of its `JobFacts`. */
  readonly job: string | null;
  /** JSON. */
  readonly content: string | null;
  readonly body: Bytes | null;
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
  /** Runs the work. A transaction that the work begins then knows that it is inside this one. */
  enclose<Result>(work: () => Result): Result;
  /** Whether the work has written through `connection`. */
  hasWritten(): Promise<boolean>;
  /** Keeps the database from ending a transaction whose work is alive but runs no statement. */
  keepAlive?(): Promise<void>;
  /** Says whether the claim was still there to finish. */
  record(finish: Order, body?: Bytes): Promise<boolean>;
  commit(): Promise<void>;
  /** May follow a commit that failed. */
  rollBack(): Promise<Trace>;
  /** Gives the connection back. */
  close(): void;
}

/** One stream, as one request sees it. src/policy/server/resumable/record.rs says what an order does. */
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
export function idOf({ book, key }: Pick<Place, "book" | "key">): Promise<string> {
  return sha256(JSON.stringify([...book, key]));
}

export const isHash = (id: string): boolean => /^[\da-f]{64}$/.test(id);
