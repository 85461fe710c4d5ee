/**
 * What `customLedger` needs of a database. A store keeps *records*, each with an id, a text value and numbered chunks
 * of bytes. It looks inside none of them. Each method is one atomic step on the latest data, and rejects if it fails.
 *
 * Every result has `now`: the store's clock in epoch milliseconds, or `Date.now()` if it has none.
 */
export interface LedgerStore {
  /**
   * The record's value, if it exists, and in order its first `limit` chunks whose numbers are above `after`.
   * The ledger joins them, so a store that had to split one may give its pieces.
   */
  read(
    id: string,
    chunks: { readonly after: number; readonly limit: number },
  ): Promise<{ now: number; value: string | undefined; chunks: readonly Uint8Array[] }>;

  /** Makes the whole change if the record's value is `expected`, where `undefined` means no record. Else it makes none. */
  write(id: string, expected: string | undefined, change: RecordChange): Promise<{ now: number; written: boolean }>;

  /** Deletes the record and its chunks, if its value is `expected`. */
  remove(id: string, expected: string): Promise<{ now: number; written: boolean }>;

  /** Up to `limit` of the records whose `listedAs` sorts after `after`, in that order. None means that there are no more. */
  list(after: string, limit: number): Promise<{ now: number; records: readonly ListedRecord[] }>;

  /** For a store that can lose records, as by a restart: for how many milliseconds it cannot have lost this one. */
  ageMs?(id: string): number | Promise<number>;
}

export interface RecordChange {
  readonly value: string;
  /** From then on, the store may delete the record and its chunks. */
  readonly expiresAt: number;
  /** Its place in `list`: ASCII, and unique. Most records have none, and are not listed. */
  readonly listedAs: string | undefined;
  /** Whether to delete its chunks first. */
  readonly clear: boolean;
  /** A chunk to add. Its number is above those that are there. */
  readonly chunk: { readonly number: number; readonly bytes: Uint8Array } | undefined;
}

export interface ListedRecord {
  readonly listedAs: string;
  readonly value: string;
}
