// Runs the caller's `refresh` in one tab at a time, since a refresh token may work only once.

import type { RefreshEnd, RefreshError, RefreshLock } from "../generated/client.js";
import { ignore } from "./callbacks.js";

export async function runRefresh(refresh: () => unknown, lock: RefreshLock | undefined): Promise<RefreshEnd> {
  const run = async (): Promise<RefreshEnd> => {
    try {
      await refresh();
      return { isElsewhere: false, error: undefined };
    } catch (error) {
      return { isElsewhere: false, error: describe(error) };
    }
  };
  // A page that is not secure has no locks, and a sandboxed one refuses them.
  const locks = lock === undefined ? undefined : globalThis.navigator?.locks;
  return locks ? inTurn(locks, lock!, run).catch(run) : run();
}

interface Thrown {
  name?: unknown;
  code?: unknown;
  status?: unknown;
  statusCode?: unknown;
  response?: { status?: unknown };
  outcome?: { reason?: unknown };
  cause?: Thrown;
}

/** Libraries wrap what `fetch` threw, or the response that it gave. */
function describe(error: unknown): RefreshError {
  const outer = error as Thrown | undefined;
  const chain = [outer, outer?.cause];
  const names = chain.flatMap((it) => [
    it?.name,
    it instanceof TypeError && "TypeError",
    it?.code,
    it?.outcome?.reason,
  ]);
  const statuses = chain.flatMap((it) => [it?.status, it?.statusCode, it?.response?.status]);
  return {
    names: names.filter((name) => typeof name === "string"),
    status: statuses.map(Number).find((status) => Number.isInteger(status) && status >= 400 && status < 600) ?? 0,
  };
}

function inTurn(locks: LockManager, lock: RefreshLock, run: () => Promise<RefreshEnd>): Promise<RefreshEnd> {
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
    const waitForOther = (): Promise<void> =>
      locks.request(name, ignore).then(() => resolve({ isElsewhere: true, error: undefined }));
    locks.request(name, { ifAvailable: true }, (held) => (held ? new Promise(hold) : waitForOther())).catch(reject);
  });
}
