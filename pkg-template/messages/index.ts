import type { Status } from "../types/status.js";
import { en, type MessageKey } from "./en.js";

export interface Wording {
  /** `en`, `vi` or `th`, or a BCP 47 tag that starts with one; any other gives `en`. */
  locale?: string | undefined;
  /** What messages call the job, such as "your booking". */
  action?: string | undefined;
  /** Replaces any of the sentences. */
  messages?: Partial<Record<MessageKey, string>> | undefined;
}

type Facts = Pick<Status, "state" | "phase" | "reason" | "next" | "retryAt">;

/** Puts a status into words. */
export function messageFor({ state, phase, reason, next, retryAt }: Facts, wording: Wording = {}): string {
  const sentence = (key: string): string | undefined => wording.messages?.[key as MessageKey] ?? en[key as MessageKey];
  const keys =
    state === "pending"
      ? [`reason.${reason}`, retryAt ? "retrying_in" : `phase.${phase}`]
      : [`reason.${reason}`, `state.${state}`, retryAt && next === "try_later" ? "try_again_in" : `next.${next}`];
  return keys
    .map(sentence)
    .filter(Boolean)
    .join(" ")
    .replace(/\{(action|seconds)\}/g, (_, name: string) =>
      name === "action" ? (wording.action ?? sentence("action")!) : `${Math.ceil((retryAt! - Date.now()) / 1000)}`,
    );
}
