import { useMemo, useSyncExternalStore } from "react";
import type { JobList, QueuedStatus } from "../queue.js";

export interface QueueView {
  /** The present owner's jobs, oldest first. */
  readonly jobs: readonly QueuedStatus[];
  /** Until the store has been read, and always on the server. */
  readonly isLoading: boolean;
  /** Why the store could not be read. */
  readonly error: unknown;
}

const LOADING: QueueView = { jobs: [], isLoading: true, error: undefined };

/** Reads the list once and then applies each change, as reading it again for each would be quadratic. */
function storeOf(queue: JobList): { subscribe(onChange: () => void): () => void; getSnapshot(): QueueView } {
  let view = LOADING;
  function subscribe(onChange: () => void): () => void {
    const jobs = new Map<string, QueuedStatus>();
    let changes: QueuedStatus[] = [];
    let [isRead, isCurrent] = [false, true];
    const apply = (error?: unknown): void => {
      if (!isCurrent) return;
      for (const status of changes.splice(0)) {
        if (status.removed) jobs.delete(status.jobId);
        else jobs.set(status.jobId, status);
      }
      view = { jobs: [...jobs.values()].toSorted((a, b) => a.addedAt - b.addedAt), isLoading: false, error };
      onChange();
    };
    const onRead = (listed: QueuedStatus[], error?: unknown): void => {
      [isRead, changes] = [true, [...listed, ...changes]];
      apply(error);
    };
    const unsubscribe = queue.subscribe((status) => {
      // A sign-out removes every job in one go, which should be one render.
      if (changes.push(status) === 1 && isRead) queueMicrotask(apply);
    });
    queue.list().then(onRead, (error: unknown) => onRead([], error));
    return () => {
      isCurrent = false;
      unsubscribe();
    };
  }
  return { subscribe, getSnapshot: () => view };
}

/** A `RecoveryQueue`'s jobs, kept up to date across tabs. */
export function useQueue(queue: JobList): QueueView {
  const store = useMemo(() => storeOf(queue), [queue]);
  return useSyncExternalStore(store.subscribe, store.getSnapshot, () => LOADING);
}
