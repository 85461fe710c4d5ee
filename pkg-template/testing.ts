export { faults, type HeldStep } from "./testing/faults.js";
export { type Script, type ScriptedCall, type ScriptedFetch, scriptedFetch } from "./testing/scripted-fetch.js";
export type { Step } from "./testing/step.js";
export { checkLedger, type LedgerCheck } from "./testing/ledger/check-ledger.js";
