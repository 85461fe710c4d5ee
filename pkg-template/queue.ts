export { QueueError, type QueueErrorCode } from "./queue/error.js";
export { indexedDbStore } from "./queue/indexed-db-store.js";
export { memoryStore } from "./queue/memory-store.js";
export { RecoveryQueue } from "./queue/recovery-queue.js";
export { sqliteStore } from "./queue/sqlite/store.js";
export type * from "./queue/store.js";
export type * from "./queue/types.js";
