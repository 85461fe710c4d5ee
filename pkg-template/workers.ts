export { consumeBatch } from "./workers/consumer.js";
export type { ConsumerOptions, DeadLetter, MessageRequest } from "./workers/consumer-options.js";
export { CORS_ALLOW_HEADERS, CORS_EXPOSE_HEADERS } from "./workers/cors.js";
export { fleet, FleetCoordinator, type FleetOptions } from "./workers/fleet.js";
export { idempotent, type IdempotentOptions } from "./workers/idempotent.js";
export { JobLedger } from "./workers/job-ledger.js";
export type { ObjectNamespace, ObjectState, QueueBatch, QueueMessage } from "./workers/platform.js";
export { proxy } from "./workers/proxy.js";
export { drainOnAlarm, durableObjectStore } from "./workers/queue-store.js";
