// Runs the caller's `refresh` in one tab at a time, since a refresh token may work only once.

import type { RefreshResult } from "../generated/client.js";
import { ignore } from "./callbacks.js";

/** What one tab writes to `localStorage` takes a moment to reach the others. */
const HANDOVER_MS = 250;
/** A `refresh` that hangs must not stop every tab's. */
const LONGEST_HOLD_MS = 30_000;

export async function runRefresh(refresh: () => unknown, lock: string | undefined): Promise<RefreshResult> {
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

function inTurn(locks: LockManager, name: string, run: () => Promise<RefreshResult>): Promise<RefreshResult> {
  return new Promise((resolve, reject) => {
    const hold = (release: (value?: unknown) => void): void => {
      const limit = setTimeout(release, LONGEST_HOLD_MS);
      void run().then((result) => {
        clearTimeout(limit);
        setTimeout(release, HANDOVER_MS);
        resolve(result);
      });
    };
    const waitForOther = (): Promise<void> => locks.request(name, ignore).then(() => resolve("elsewhere"));
    locks.request(name, { ifAvailable: true }, (held) => (held ? new Promise(hold) : waitForOther())).catch(reject);
  });
}
