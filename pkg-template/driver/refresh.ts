// Runs the caller's `refresh` in one tab at a time, since a refresh token may work only once.

import type { RefreshLock, RefreshResult } from "../generated/client.js";
import { ignore } from "./callbacks.js";

export async function runRefresh(refresh: () => unknown, lock: RefreshLock | undefined): Promise<RefreshResult> {
  const run = async (): Promise<RefreshResult> => {
    try {
      await refresh();
      return "done";
    } catch {
      return "failed";
    }
  };
  // A page that is not secure has no locks, and a sandboxed one refuses them.
  const locks = lock === undefined ? undefined : globalThis.navigator?.locks;
  return locks ? inTurn(locks, lock!, run).catch(run) : run();
}

function inTurn(locks: LockManager, lock: RefreshLock, run: () => Promise<RefreshResult>): Promise<RefreshResult> {
  const { name, leaseMs, handoverMs } = lock;
  return new Promise((resolve, reject) => {
    const hold = (release: (value?: unknown) => void): void => {
      const limit = setTimeout(release, leaseMs);
      void run().then((result) => {
        clearTimeout(limit);
        setTimeout(release, handoverMs);
        resolve(result);
      });
    };
    const waitForOther = (): Promise<void> => locks.request(name, ignore).then(() => resolve("elsewhere"));
    locks.request(name, { ifAvailable: true }, (held) => (held ? new Promise(hold) : waitForOther())).catch(reject);
  });
}
