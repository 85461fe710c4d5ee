import type { QueueStore } from "./store.js";

interface Row {
  readonly record: string;
  readonly slot: string | undefined;
  readonly body: Uint8Array | undefined;
}

/** Keeps jobs for as long as the process lives. */
export function memoryStore(): QueueStore {
  const rows = new Map<string, Row>();
  const slots = new Map<string | undefined, Set<string>>();
  return {
    get: async (key) => rows.get(key)?.record,
    list: async (slot) =>
      Array.from(slot === undefined ? rows.keys() : (slots.get(slot) ?? []), (key) => ({
        key,
        record: rows.get(key)!.record,
      })),
    body: async (key) => rows.get(key)?.body?.slice(),
    async swap(key, expected, next) {
      const old = rows.get(key);
      if (old?.record !== expected) return false;
      const neighbours = slots.get(old?.slot);
      if (neighbours?.delete(key) && !neighbours.size) slots.delete(old?.slot);
      if (!next) {
        rows.delete(key);
        return true;
      }
      const { record, slot, body = old?.body } = next;
      rows.set(key, { record, slot, body: next.body ? new Uint8Array(next.body) : (body ?? undefined) });
      if (slot !== undefined) slots.set(slot, (slots.get(slot) ?? new Set<string>()).add(key));
      return true;
    },
  };
}
