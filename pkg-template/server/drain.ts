// The work that this process has in hand on each ledger.

import { callerMistake } from "../core/mistake.js";
import { LONGEST_TIMER_MS } from "../driver/host.js";
import { type AnyLedger, ledgerOf } from "./run.js";
import { sleep } from "./waiting.js";

const running = new WeakMap<object, Set<Promise<unknown>>>();

export function track<Result>(ledger: AnyLedger, work: Promise<Result>): Promise<Result> {
  const all = running.get(ledger) ?? new Set();
  const forget = (): unknown => all.delete(work);
  running.set(ledger, all.add(work));
  work.then(forget, forget);
  return work;
}

/**
 * Resolves once this process's handlers, `once` work and streams on `ledger` have ended and are stored, or after
 * `timeoutMs`. It gives the number that are still running, and stops none of them.
 */
export async function drain(ledger: AnyLedger, options: { timeoutMs?: number | undefined } = {}): Promise<number> {
  ledgerOf(ledger);
  const { timeoutMs = Infinity, ...others } = options;
  for (const name in others) throw callerMistake(`option "${name}" is unknown`);
  if (typeof timeoutMs !== "number" || !(timeoutMs >= 0)) {
    throw callerMistake('option "timeoutMs" must be a number, 0 or more');
  }
  let timer: ReturnType<typeof setTimeout> | undefined;
  const late = new Promise<"late">((resolve) => {
    if (timeoutMs <= LONGEST_TIMER_MS) timer = setTimeout(resolve, timeoutMs, "late");
  });
  const count = (): number => running.get(ledger)?.size ?? 0;
  while (count() > 0) {
    // The pause lets the last answers be written, and work that follows from them begin.
    const ended = Promise.allSettled(running.get(ledger)!).then(() => sleep(0));
    if ((await Promise.race([ended, late])) === "late") break;
  }
  clearTimeout(timer);
  return count();
}
