import type { KnownNext, KnownPhase, KnownReason, State } from "../types/status.js";

/** A `next` that asks something of the person. */
export type Step = Exclude<KnownNext, "none" | "wait">;

/**
 * A language's sentences. `{action}` is what the job is called and `{Action}` is the same with a capital.
 * `{wait}` is one of the `wait.*` phrases, in which `{n}` is a whole number. `{percent}` is how much of a job is
 * done, from 0 to 100, and `{billed}` is 2 or more. `other` stands for a value that this release does not know.
 */
export type Sentences = Record<
  | "action"
  | "progress"
  | `reason.${KnownReason | "other"}`
  | `phase.${KnownPhase | "other"}`
  | `state.${Exclude<State, "pending">}`
  | `next.${Step}`
  | `countdown.${"waiting" | "backoff" | "queued" | "try_later" | "over"}`
  | `wait.${"seconds" | "minutes" | "hours" | "days"}`,
  string
>;

/** Closer wordings for some cases. An app's own sentence for the plain key wins over a built-in one of these. */
export type Variants = Record<
  | "action.read"
  | `phase.${"waiting" | "sending" | "accepted"}.read`
  | `state.${"succeeded" | "failed" | "cancelled"}.read`
  | "next.fix_request.read"
  | "reason.incomplete.read"
  | "countdown.waiting.read"
  | "phase.queued.paused"
  | `state.failed.${"billed_once" | "billed"}`
  | `reason.incomplete.${"billed_once" | "billed"}`
  | "next.regenerate.countdown",
  string
>;

/** The labels of `<resilient-status>`. They stand apart so that only its bundle holds them. */
export type Buttons = Record<`button.${Step}` | "label.progress", string>;

export interface Wording {
  /** `en`, `vi` or `th`, or a BCP 47 tag that starts with one; any other gives `en`. */
  locale?: string | undefined;
  /** What messages call the job, such as "your booking". */
  action?: string | undefined;
  /** Replaces any of the sentences, or all of them for another language. An empty one is left out. */
  messages?: Partial<Sentences & Variants & Buttons> | undefined;
}
