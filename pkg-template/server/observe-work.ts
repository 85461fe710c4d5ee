// Runs the work of `once`, and describes what it did for src/policy/server/once.rs.

import { CALL_WATCHERS, type Watched } from "../driver/call-watchers.js";
import type { CallState, Deed } from "../generated/edge.js";
import { outcomeOf } from "../outcome.js";
import type { Status } from "../types/status.js";
import type { Bytes } from "./bytes.js";
import type { ErrorListener } from "./ledger-link.js";

export async function observe(
  key: string,
  work: () => unknown,
  onError: ErrorListener,
): Promise<{ deed: Deed; json?: Bytes }> {
  const watchers = ((globalThis as Watched)[CALL_WATCHERS] ??= new Map());
  // The same key may be running on another ledger.
  const calls: (() => Partial<Status>)[] = watchers.get(key) ?? [];
  watchers.set(key, calls);
  let value: unknown;
  try {
    value = await work();
    if (isFailure(value)) throw value;
  } catch (error) {
    onError(error);
    const cause = isStatus(error) ? error : outcomeOf(error);
    return { deed: { kind: "failed", cause: cause && stateOf(cause), calls: calls.map((call) => stateOf(call())) } };
  } finally {
    watchers.delete(key);
  }
  try {
    const json = new TextEncoder().encode(JSON.stringify(value) ?? "");
    return { deed: { kind: "returned", size: json.length }, json };
  } catch (error) {
    onError(error);
    return { deed: { kind: "returned", size: undefined } };
  }
}

function isFailure(value: unknown): boolean {
  if (isStatus(value)) return value.state !== "succeeded";
  const response = value as Partial<Response> | undefined;
  return typeof response?.clone === "function" && response.ok === false;
}

/** A client's outcome, or a queue's status. */
function isStatus(value: unknown): value is Status {
  const { jobId, state, message, attempts } = Object(value) as Partial<Status>;
  return [jobId, state, message].every((field) => typeof field === "string") && typeof attempts === "number";
}

function stateOf({ jobId = "", effect, state, reason }: Partial<Status>): CallState {
  return { jobId, effect: effect ?? "", state: state ?? "", reason: reason ?? "" };
}
