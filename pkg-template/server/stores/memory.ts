import type { Ledger } from "../store.js";
import { ledgerOn } from "./custom.js";
import type { LedgerStore, RecordChange } from "./ledger-store.js";
import { stopwatch } from "./stopwatch.js";

/** Each new record makes the store look at a few others, which keeps up with their expiry. */
const CHECKED_BY_A_NEW_RECORD = 8;

interface KeptRecord extends Pick<RecordChange, "value" | "expiresAt"> {
  readonly chunks: NonNullable<RecordChange["chunk"]>[];
}

/** A ledger for one process, which forgets everything when that ends. */
export function memoryLedger(): Ledger<never> {
  return ledgerOn(memoryStore(), "the ledger");
}

function memoryStore(): LedgerStore {
  const ageMs = stopwatch();
  const records = new Map<string, KeptRecord>();
  const listed = new Map<string, { listedAs: string; value: string }>();
  let [sweeping, madeAt] = [records.entries(), undefined as number | undefined];
  // Setting the wall clock must end no lease.
  const now = (): number => (madeAt ??= Date.now() - ageMs()) + ageMs();
  const forget = (id: string): void => void (records.delete(id), listed.delete(id));

  function sweep(): void {
    for (let checked = 0; checked < CHECKED_BY_A_NEW_RECORD; checked++) {
      const next = sweeping.next().value;
      if (!next) return void (sweeping = records.entries());
      if (next[1].expiresAt <= now()) forget(next[0]);
    }
  }

  return {
    ageMs,
    async read(id, { after, limit }) {
      const { value, chunks = [] } = records.get(id) ?? {};
      const first = chunks.findLastIndex(({ number }) => number <= after) + 1;
      return { now: now(), value, chunks: chunks.slice(first, first + limit).map(({ bytes }) => bytes) };
    },
    async write(id, expected, { value, expiresAt, listedAs, clear, chunk }) {
      const kept = records.get(id);
      if (kept?.value !== expected) return { now: now(), written: false };
      if (!kept) sweep();
      const chunks = kept && !clear ? kept.chunks : [];
      if (chunk) chunks.push(chunk);
      records.set(id, { value, expiresAt, chunks });
      if (listedAs) listed.set(id, { listedAs, value });
      else listed.delete(id);
      return { now: now(), written: true };
    },
    async remove(id, expected) {
      const written = records.get(id)?.value === expected;
      if (written) forget(id);
      return { now: now(), written };
    },
    async list(after, limit) {
      const later = [...listed.values()].filter(({ listedAs }) => listedAs > after);
      return { now: now(), records: later.toSorted((a, b) => (a.listedAs < b.listedAs ? -1 : 1)).slice(0, limit) };
    },
  };
}
