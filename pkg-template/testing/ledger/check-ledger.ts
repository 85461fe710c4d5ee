import { callerMistake } from "../../core/mistake.js";
import type { AnyLedger, Options, User } from "./actors.js";
import { ADMIN_CASES } from "./admin-cases.js";
import type { Cases } from "./case.js";
import { FENCE_CASES } from "./fence-cases.js";
import { KEY_CASES, LEASE_CASES } from "./key-cases.js";
import { newUser } from "./new-user.js";
import { STREAM_CASES } from "./stream-cases.js";

export interface LedgerCheck {
  passed: boolean;
  /** For each case that failed: what should have held, and what was seen. */
  failures: string[];
}

const CASE_LIMIT_MS = 30_000;

/**
 * Runs the conformance cases of `idempotent`, `once`, `resumable`, the fence and `admin`, one at a time, each on an empty
 * ledger from `makeLedger`. It stops early if the ledger cannot store a key at all, or a case hangs.
 */
export async function checkLedger(makeLedger: () => AnyLedger | PromiseLike<AnyLedger>): Promise<LedgerCheck> {
  if (typeof makeLedger !== "function") throw callerMistake("checkLedger takes a function that makes a ledger");
  const failures: string[] = [];
  let hasTransactions = false;

  /** Says whether to go on. */
  async function runAll(cases: Cases, prefix = "", options?: Options): Promise<boolean> {
    for (const [name, run] of Object.entries(cases)) {
      let [user, timer, hasHung]: [User?, ReturnType<typeof setTimeout>?, boolean?] = [];
      const hanging = new Promise<never>((_, reject) => {
        timer = setTimeout(
          () => ((hasHung = true), reject(new Error(`it did not end in ${CASE_LIMIT_MS} ms`))),
          CASE_LIMIT_MS,
        );
      });
      try {
        const ledger = await Promise.race([makeLedger(), hanging]);
        hasTransactions = "open" in Object(ledger) && (ledger as { hasTransactions: boolean }).hasTransactions;
        await Promise.race([run((user = newUser(ledger, options))), hanging]);
      } catch (error) {
        const heard = user?.errors.length ? ` (onError got: ${[...new Set(user.errors)].join("; ")})` : "";
        failures.push(`${prefix}${name}: ${error instanceof Error ? error.message : String(error)}${heard}`);
        if (hasHung || run === Object.values(KEY_CASES)[0]) return false;
      } finally {
        clearTimeout(timer);
        user?.leave();
      }
    }
    return true;
  }

  const mayGoOn = await runAll({ ...KEY_CASES, ...LEASE_CASES, ...FENCE_CASES, ...ADMIN_CASES, ...STREAM_CASES });
  if (mayGoOn && hasTransactions)
    await runAll({ ...KEY_CASES, ...FENCE_CASES }, "in a transaction, ", { transaction: true });
  return { passed: failures.length === 0, failures };
}
