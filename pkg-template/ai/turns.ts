// Each chat's unfinished turn. It outlives a reload where there is a `sessionStorage`.

import type { Message } from "./message.js";

export interface Turn {
  jobId: string;
  /** The message that the turn adds to, as it was before. */
  earlier?: Message | undefined;
}

/** For where the storage is missing, blocked or full. */
const inMemory = new Map<string, Turn>();

function withStorage<Result>(work: (storage: Storage) => Result): Result | undefined {
  try {
    return work(sessionStorage);
  } catch {
    return undefined;
  }
}

export class UnfinishedTurn {
  /** Its job id is stored under this. */
  readonly #name: string;
  readonly #nameOfEarlier: string;

  constructor(api: string, chatId: string) {
    this.#name = `resilient-fetch.turn ${JSON.stringify([api, chatId])}`;
    this.#nameOfEarlier = `${this.#name} earlier`;
  }

  get(): Turn | undefined {
    const stored = (storage: Storage): Turn | undefined => {
      const [jobId, earlier] = [storage.getItem(this.#name), storage.getItem(this.#nameOfEarlier)];
      return jobId === null ? undefined : { jobId, earlier: earlier === null ? undefined : JSON.parse(earlier) };
    };
    return inMemory.get(this.#name) ?? withStorage(stored);
  }

  keep({ jobId, earlier }: Turn): void {
    const json = JSON.stringify(earlier) as string | undefined;
    this.#clear();
    inMemory.set(this.#name, { jobId, earlier: json && JSON.parse(json) });
    // The id goes last: without the message, a replay would erase it.
    withStorage((storage) => {
      if (json) storage.setItem(this.#nameOfEarlier, json);
      storage.setItem(this.#name, jobId);
    });
  }

  /** Unless a later turn has taken its place. */
  forget(jobId: string): void {
    if (this.get()?.jobId === jobId) this.#clear();
  }

  #clear(): void {
    inMemory.delete(this.#name);
    withStorage((storage) => [this.#name, this.#nameOfEarlier].forEach((name) => storage.removeItem(name)));
  }
}
