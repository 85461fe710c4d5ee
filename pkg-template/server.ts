import { express } from "./server/express.js";
import { hono } from "./server/hono.js";
import { idempotent as forRequests } from "./server/idempotent.js";
import { express as resumableExpress } from "./server/resumable/express.js";
import { hono as resumableHono } from "./server/resumable/hono.js";
import { resumable as resumableRequests } from "./server/resumable/request.js";

export { type Admin, admin, type AdminOptions } from "./server/admin/admin.js";
export type { AdminJob, JobPage, ListOptions } from "./server/admin/jobs.js";
export type { PageOptions } from "./server/admin/page.js";
export type { Judge, Reconciled } from "./server/admin/reconcile.js";
export type { Verdict } from "./server/admin/settle.js";
export { CORS_ALLOW_HEADERS, CORS_EXPOSE_HEADERS } from "./server/cors.js";
export { drain } from "./server/drain.js";
export { deliver, type Delivered, type DeliverOptions, type MessageRequest } from "./server/delivery.js";
export { once, type OnceOptions, type OnceResult } from "./server/once.js";
export type { IdempotentOptions, MiddlewareOptions } from "./server/options.js";
export type { ResumableMiddlewareOptions, ResumableOptions } from "./server/resumable/serve.js";
export type { Ledger } from "./server/store.js";
export { customLedger } from "./server/stores/custom.js";
export { D1_SCHEMA, type D1Binding, d1Ledger } from "./server/stores/d1.js";
export type { LedgerStore, ListedRecord, RecordChange } from "./server/stores/ledger-store.js";
export { memoryLedger } from "./server/stores/memory.js";
export { postgresLedger, type PostgresLedgerOptions } from "./server/stores/postgres.js";
export { POSTGRES_SCHEMA } from "./server/stores/postgres-schema.js";
export { redisLedger, type RedisLedgerOptions } from "./server/stores/redis.js";
export { sqliteLedger } from "./server/stores/sqlite.js";
export { SQLITE_SCHEMA, SQLITE_UPGRADE } from "./server/stores/sqlite-sql.js";

/**
 * Runs a handler once for each scope and `Idempotency-Key`, and gives its answer to every repeat. `status` answers
 * look-ups, and `express` and `hono` make middleware.
 */
export const idempotent: typeof forRequests & { express: typeof express; hono: typeof hono } =
  /* @__PURE__ */ Object.assign(forRequests, { express, hono });

/**
 * One route for a stream that outlives its connection: POST runs a handler once for each scope and `Idempotency-Key`,
 * GET resumes it and DELETE stops it. `express` and `hono` make middleware.
 */
export const resumable: typeof resumableRequests & { express: typeof resumableExpress; hono: typeof resumableHono } =
  /* @__PURE__ */ Object.assign(resumableRequests, { express: resumableExpress, hono: resumableHono });
