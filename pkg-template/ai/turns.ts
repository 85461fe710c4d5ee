// The job id of each chat's unfinished turn. It outlives a reload where there is a `sessionStorage`.

/** For where that is missing, blocked or full. */
const inMemory = new Map<string, string>();

function withStorage<Result>(work: (storage: Storage) => Result): Result | undefined {
  try {
    return work(sessionStorage);
  } catch {
    return undefined;
  }
}

export class UnfinishedTurn {
  readonly #name: string;

  constructor(api: string, chatId: string) {
    this.#name = `resilient-fetch.turn ${JSON.stringify([api, chatId])}`;
  }

  get jobId(): string | undefined {
    return inMemory.get(this.#name) ?? withStorage((storage) => storage.getItem(this.#name)) ?? undefined;
  }

  keep(jobId: string): void {
    inMemory.set(this.#name, jobId);
    withStorage((storage) => storage.setItem(this.#name, jobId));
  }

  /** Unless a later turn has taken its place. */
  forget(jobId: string): void {
    if (this.jobId !== jobId) return;
    inMemory.delete(this.#name);
    withStorage((storage) => storage.removeItem(this.#name));
  }
}
