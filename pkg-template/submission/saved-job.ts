// What a form keeps of its job through a reload.

export type SubmissionStorage = Pick<Storage, "getItem" | "setItem" | "removeItem">;

export interface JobRecord {
  readonly jobId: string;
  /** Epoch milliseconds. */
  readonly startedAt: number;
  /** Of the body that was sent last. */
  readonly checksum?: number | undefined;
  /** It was last known not to have been applied. */
  readonly hasFailed?: boolean | undefined;
}

/** Where storage is blocked or full the form still works, for as long as its page lives. */
export class SavedJob {
  readonly #prefix: string;
  readonly #key: string;
  readonly #storage: SubmissionStorage | undefined;

  constructor(name: string, owner: string | null, storage: SubmissionStorage | undefined) {
    this.#prefix = `resilient-fetch:[${JSON.stringify(name)},`;
    this.#key = `${this.#prefix}${JSON.stringify(owner)}]`;
    this.#storage = storage;
  }

  read(): JobRecord | undefined {
    const record = this.#use((storage) => JSON.parse(storage.getItem(this.#key) ?? "null") as JobRecord | null);
    return typeof record?.jobId === "string" && record.startedAt > 0 ? record : undefined;
  }

  write({ jobId, startedAt, checksum, hasFailed }: JobRecord): void {
    this.#use((storage) => storage.setItem(this.#key, JSON.stringify({ jobId, startedAt, checksum, hasFailed })));
  }

  /** Another tab may have put its own job there since. */
  remove(jobId: string): void {
    if (this.read()?.jobId === jobId) this.#use((storage) => storage.removeItem(this.#key));
  }

  /** Whether any owner's job of this form is in doubt. `undefined` if the storage cannot list its keys. */
  hasAnyInDoubt(): boolean | undefined {
    const isInDoubt = (storage: SubmissionStorage, key: string | null): boolean =>
      !!key?.startsWith(this.#prefix) && !(JSON.parse(storage.getItem(key)!) as JobRecord).hasFailed;
    const found = this.#use((storage) => {
      const { length } = storage as Storage;
      if (length === undefined) return "unlisted";
      return Array.from({ length }, (_, at) => (storage as Storage).key(at)).some((key) => isInDoubt(storage, key));
    });
    return found === "unlisted" ? undefined : !!found;
  }

  #use<Result>(action: (storage: SubmissionStorage) => Result): Result | undefined {
    try {
      const storage = this.#storage ?? (globalThis.sessionStorage as Storage | undefined);
      return storage && action(storage);
    } catch (error) {
      console.error("resilient-fetch could not use a submission's storage:", error);
      return undefined;
    }
  }
}
