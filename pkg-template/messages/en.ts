import type { KnownNext, KnownPhase, KnownReason, State } from "../types/status.js";

export type MessageKey =
  | "action"
  | `reason.${KnownReason}`
  | `phase.${KnownPhase}`
  | `state.${Exclude<State, "pending">}`
  | `next.${Exclude<KnownNext, "none" | "wait">}`
  | "retrying_in"
  | "try_again_in";

export const en: Record<MessageKey, string> = {
  action: "your request",
  "reason.invalid_request": "Something in the request is missing or wrong.",
  "reason.auth": "You are not signed in.",
  "reason.forbidden": "You don't have permission.",
  "reason.not_found": "It was not found.",
  "reason.conflict": "It conflicts with another change.",
  "reason.key_conflict": "It was already sent with other details.",
  "reason.quota_exhausted": "The account is out of credit or quota.",
  "reason.rate_limited": "Too many requests.",
  "reason.overloaded": "The service is overloaded.",
  "reason.server_error": "The server had an error.",
  "reason.network": "The connection failed.",
  "reason.timeout": "The server took too long.",
  "reason.incomplete": "The answer was cut off.",
  "reason.rejected": "The server rejected it.",
  "reason.too_large": "It is too large.",
  "reason.circuit_open": "The service keeps failing, so requests are paused.",
  "reason.queue_full": "Too many requests are waiting.",
  "reason.expired": "It waited too long to be sent.",
  "reason.superseded": "A newer version replaced it.",
  "reason.redirected": "The server sent us to another page.",
  "reason.not_event_stream": "The server did not answer with a stream.",
  "phase.waiting": "Waiting to send {action}.",
  "phase.sending": "Sending {action}.",
  "phase.backoff": "Trying again.",
  "phase.checking": "Checking whether {action} went through.",
  "phase.streaming": "Receiving the answer.",
  "phase.accepted": "The server is still working on {action}.",
  "phase.queued": "We saved {action} and will send it.",
  "phase.offline": "You are offline. We will send {action} when you are back.",
  "state.succeeded": "We completed {action}.",
  "state.failed": "We couldn't complete {action}.",
  "state.unknown": "We couldn't confirm {action}.",
  "state.cancelled": "We cancelled {action}.",
  "next.fix_request": "Change it and send it again.",
  "next.sign_in": "Sign in and try again.",
  "next.check_billing": "Check the plan and billing.",
  "next.try_later": "Try again later.",
  "next.check_status": "Don't send it again yet.",
  "next.regenerate": "Ask for a new answer.",
  retrying_in: "Trying again in {seconds} s.",
  try_again_in: "Try again in {seconds} s.",
};
