import { useMemo, useSyncExternalStore } from "react";
import type { ResilientFetch } from "../index.js";
import type { JobStore, Status } from "../types/status.js";

const NO_JOB: JobStore = { getSnapshot: () => undefined, subscribe: () => () => {} };

/** A job's status, whoever sent it. It is `undefined` before the job starts, with no `jobId`, and on the server. */
export function useJobStatus(
  client: Pick<ResilientFetch, "job">,
  jobId: string | null | undefined,
): Status | undefined {
  const job = useMemo(() => (jobId ? client.job(jobId) : NO_JOB), [client, jobId]);
  // A server's client is shared between visitors, and the browser's would not agree with it on hydration.
  return useSyncExternalStore(job.subscribe, job.getSnapshot, NO_JOB.getSnapshot);
}
