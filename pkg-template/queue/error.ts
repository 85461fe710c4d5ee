export type QueueErrorCode =
  | "storage"
  | "queue_full"
  | "too_large"
  | "corrupt_record"
  | "newer_record"
  | "unsafe_to_repeat"
  | "callback"
  | (string & {});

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
