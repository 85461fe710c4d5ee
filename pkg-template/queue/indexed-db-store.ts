import { callerMistake } from "../core/mistake.js";
import { browserPeers } from "./browser-peers.js";
import type { QueueStore } from "./store.js";

// These names are part of the stored format.
const JOBS = "jobs";
const BODIES = "bodies";
const BY_SLOT = "slot";

/** A row that something else has damaged reads as an empty record, which the queue reports and keeps. */
function recordOf(row: { record?: unknown } | undefined): string | undefined {
  return row && (typeof row.record === "string" ? row.record : "");
}

function openDatabase(name: string, onLost: () => void): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    if (!navigator.locks) throw new Error("indexedDbStore needs Web Locks, which only https and localhost pages have");
    // With no version, a database that a later release has upgraded still opens.
    const request = indexedDB.open(name);
    request.addEventListener("upgradeneeded", () => {
      request.result.createObjectStore(JOBS, { keyPath: "key" }).createIndex(BY_SLOT, BY_SLOT);
      request.result.createObjectStore(BODIES);
    });
    request.addEventListener("error", () => reject(request.error));
    request.addEventListener("success", () => {
      const database = request.result;
      database.addEventListener("close", onLost);
      database.addEventListener("versionchange", () => {
        database.close();
        onLost();
      });
      resolve(database);
    });
  });
}

/** Keeps jobs in the IndexedDB database `name`, which all tabs and workers of the origin share. It opens at first use. */
export function indexedDbStore(name: string): QueueStore {
  if (typeof name !== "string" || !name) throw callerMistake("indexedDbStore needs the name of a database");
  let opening: Promise<IDBDatabase> | undefined;
  const forget = (): void => void (opening = undefined);

  /** `work` makes its requests, and returns how to read the result once the transaction has committed. */
  async function transact<Result>(
    mode: IDBTransactionMode,
    work: (jobs: IDBObjectStore, bodies: IDBObjectStore) => () => Result,
  ): Promise<Result> {
    try {
      const database = await (opening ??= openDatabase(name, forget));
      const transaction = database.transaction([JOBS, BODIES], mode, { durability: "strict" });
      const result = work(transaction.objectStore(JOBS), transaction.objectStore(BODIES));
      await new Promise((resolve, reject) => {
        transaction.addEventListener("complete", resolve);
        transaction.addEventListener("abort", () => reject(transaction.error ?? new Error("the write was aborted")));
      });
      return result();
    } catch (error) {
      // The connection may be what failed.
      opening?.then((database) => database.close(), forget);
      forget();
      throw error;
    }
  }

  return {
    get: (key) =>
      transact("readonly", (jobs) => {
        const request = jobs.get(key);
        return () => recordOf(request.result);
      }),
    list: (slot) =>
      transact("readonly", (jobs) => {
        const request = slot === undefined ? jobs.getAll() : jobs.index(BY_SLOT).getAll(slot);
        return () => request.result.map((row) => ({ key: `${row.key}`, record: recordOf(row)! }));
      }),
    body: (key) =>
      transact("readonly", (_, bodies) => {
        const request = bodies.get(key);
        return () => request.result;
      }),
    swap: (key, expected, next) =>
      transact("readwrite", (jobs, bodies) => {
        const request = jobs.get(key);
        const matches = (): boolean => recordOf(request.result) === expected;
        // A view is stored with the whole of its buffer, so it is copied out of it.
        const body = next?.body && new Uint8Array(next.body);
        request.addEventListener("success", () => {
          if (!matches()) return;
          if (next) jobs.put({ key, record: next.record, slot: next.slot });
          else jobs.delete(key);
          if (body) bodies.put(body, key);
          else if (!next || body === null) bodies.delete(key);
        });
        return matches;
      }),
    peers: browserPeers(`resilient-fetch/${encodeURIComponent(name)}/`),
  };
}
