import type { Refusal, Unreadable } from "../generated/queue.js";

export type QueueErrorCode = "storage" | "queue_full" | "too_large" | Unreadable | Refusal | "callback" | (string & {});

/** Why the queue could not do what it was asked. A store's or callback's own error is the `cause`. */
export class QueueError extends Error {
  override readonly name: string = "QueueError";
  readonly code: QueueErrorCode;
  /** The store's key of the record that it is about, if any. */
  readonly key: string | undefined;

  constructor(code: QueueErrorCode, message: string, details: { cause?: unknown; key?: string } = {}) {
    super(`resilient-fetch: ${message}`, details);
    this.code = code;
    this.key = details.key;
  }
}

/** Gives a failure of the store's its cause by name, such as `QuotaExceededError`. */
export async function stored<Result>(operation: () => Promise<Result>): Promise<Result> {
  try {
    return await operation();
  } catch (cause) {
    throw new QueueError("storage", `the queue's store failed: ${cause}`, { cause });
  }
}

export function unreadable(code: Unreadable, key: string): QueueError {
  const what = code === "newer_record" ? "was written by a newer release" : "is damaged";
  return new QueueError(code, `a stored job ${what}; it is kept, and is not sent`, { key });
}
