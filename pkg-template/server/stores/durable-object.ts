// The store whose rows are in `JobLedger`, with one Durable Object for each book and one that lists the keys in doubt.

import { sha256 } from "../../driver/digest.js";
import type { Order, StreamOrder, StreamView } from "../../generated/edge.js";
import { type ObjectNamespace, post } from "../../workers/platform.js";
import { pack, unpack } from "../bytes.js";
import {
  type Entry,
  isHash,
  type Ledger,
  type OpenKey,
  type OpenKeysQuery,
  type Place,
  type Position,
  type Slot,
} from "../store.js";

export type KeyedOrder = Order & { key: string };

/** To an object of an earlier release it is a `read`, whose answer has no view. */
export type KeyedStreamOrder = { key: string; command: "stream"; token: string; stream: StreamOrder };

/** A key in doubt, as the index knows it. Its `id` is its object's name, a dot, and the key. */
export interface Pointer extends Position {
  readonly expiresAt: number;
}

/** Each gives a list of `OpenKey`, whose ids are that object's keys. */
export type Query =
  | { readonly kind: "page"; readonly after: Position; readonly limit: number }
  | { readonly kind: "keys"; readonly keys: readonly string[] }
  | { readonly kind: "add"; readonly pointers: readonly Pointer[] }
  | { readonly kind: "drop"; readonly pointers: readonly Position[] };

/** To an object of an earlier release it is a `read`, whose answer is no list. */
export type KeyedQuery = { key: ""; command: "query"; token: ""; query: Query };

/** No book's name can be this, as those are hashes. */
export const INDEX = "keys in doubt";
/** Sorts after every key, since keys are printable ASCII. */
const PAST_ALL_KEYS = "\x7f";

/** Hashed, since a scope may be a credential. */
const nameOf = (book: Place["book"]): Promise<string> => sha256(JSON.stringify(book));
const split = (id: string): [name: string, key: string] => [id.slice(0, 64), id.slice(65)];

export function objectLedger(namespace: ObjectNamespace): Ledger<never> {
  return {
    hasTransactions: false,
    pace: "sparing",
    async openStream({ book, key }) {
      const name = await nameOf(book);
      return {
        async carryOut(stream, batch) {
          const keyed: KeyedStreamOrder = { key, command: "stream", token: stream.run, stream };
          const [view, stored] = await unpack<StreamView>(await post(namespace, name, pack(keyed, batch)));
          return { view, stored };
        },
      };
    },
    open: async ({ book, key }) => slotOf(namespace, await nameOf(book), key),
    openListed: (id) => (isHash(split(id)[0]) && id[64] === "." ? slotOf(namespace, ...split(id)) : undefined),
    async listOpen(query) {
      if (query.scope !== undefined) return listScope(namespace, query.scope, query);
      return query.state === "unknown" ? listIndex(namespace, query) : [];
    },
  };
}

function slotOf(namespace: ObjectNamespace, name: string, key: string): Slot<never> {
  return {
    async carryOut(order, body) {
      // An object is not told its name, which it needs in order to report a key in doubt.
      const job = order.command === "claim" && order.job ? { ...order.job, object: name } : undefined;
      const keyed: KeyedOrder = { ...order, key, ...(job && { job }) };
      const [entry, kept] = await unpack<Entry>(await post(namespace, name, pack(keyed, body)));
      return { ...entry, body: kept };
    },
  };
}

export async function ask(namespace: ObjectNamespace, name: string, query: Query): Promise<OpenKey[]> {
  const keyed: KeyedQuery = { key: "", command: "query", token: "", query };
  const [keys] = await unpack<OpenKey[]>(await post(namespace, name, pack(keyed, undefined)));
  if (!Array.isArray(keys)) throw new Error("resilient-fetch: JobLedger is of an earlier release, which lists nothing");
  return keys;
}

/** A scope has one object for requests, and one for `once`. */
async function listScope(
  namespace: ObjectNamespace,
  scope: string,
  { after, limit }: OpenKeysQuery,
): Promise<OpenKey[]> {
  const [lastName, lastKey] = split(after.id);
  async function pageOf(kind: "scope" | "once"): Promise<OpenKey[]> {
    const name = await nameOf([kind, scope]);
    const id = name === lastName ? lastKey : name < lastName ? PAST_ALL_KEYS : "";
    const keys = await ask(namespace, name, { kind: "page", after: { ...after, id }, limit });
    return keys.map((open) => ({ ...open, id: `${name}.${open.id}` }));
  }
  const keys = (await Promise.all([pageOf("scope"), pageOf("once")])).flat();
  return keys.toSorted((a, b) => a.startedAt - b.startedAt || (a.id < b.id ? -1 : 1)).slice(0, limit);
}

/** The index only points. Each key's own object has the truth, and a pointer that it no longer bears out is dropped. */
async function listIndex(namespace: ObjectNamespace, { after, limit }: OpenKeysQuery): Promise<OpenKey[]> {
  const pointers = await ask(namespace, INDEX, { kind: "page", after, limit });
  const places = pointers.map(({ id }) => split(id));
  const found = new Map<string, OpenKey>();
  async function readFrom(name: string): Promise<void> {
    const keys = places.filter(([own]) => own === name).map(([, key]) => key);
    for (const open of await ask(namespace, name, { kind: "keys", keys })) found.set(`${name}.${open.id}`, open);
  }
  await Promise.all([...new Set(places.map(([name]) => name))].map(readFrom));
  const keys = pointers.map(({ id, startedAt, now }) => {
    const open = found.get(id);
    return open?.startedAt === startedAt ? { ...open, id } : { id, startedAt, now, stored: undefined };
  });
  const settled = keys.filter(({ stored }) => !stored);
  if (settled.length > 0) await ask(namespace, INDEX, { kind: "drop", pointers: settled });
  return keys;
}
