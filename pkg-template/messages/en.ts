// No sentence may match /timed? ?out/i: the OpenAI and Anthropic SDKs drop the cause of an error that does.

import type { Buttons, Sentences } from "./keys.js";

export const en: Sentences = {
  action: "your request",

  "reason.invalid_request": "Some details are missing or wrong.",
  "reason.auth": "You are not signed in.",
  "reason.forbidden": "You don't have permission.",
  "reason.not_found": "We couldn't find what you asked for.",
  "reason.conflict": "There is a conflict with another change.",
  "reason.key_conflict": "A version with other details was already sent.",
  "reason.quota_exhausted": "The account is out of credit or quota.",
  "reason.rate_limited": "Too many requests.",
  "reason.overloaded": "The service is overloaded.",
  "reason.server_error": "The server had an error.",
  "reason.network": "The connection failed.",
  "reason.timeout": "The server took too long.",
  "reason.incomplete": "The answer was cut off.",
  "reason.rejected": "The server turned it down.",
  "reason.too_large": "There is too much data.",
  "reason.circuit_open": "The service keeps failing, so requests are paused.",
  "reason.queue_full": "Too many requests are waiting.",
  "reason.expired": "It waited too long.",
  "reason.superseded": "A newer version replaced it.",
  "reason.redirected": "The server sent us to another page.",
  "reason.not_event_stream": "The answer came in the wrong format.",
  "reason.other": "Something went wrong.",

  "phase.waiting": "Waiting to send {action}.",
  "phase.sending": "Sending {action}.",
  "phase.backoff": "Trying again.",
  "phase.checking": "Checking whether {action} went through.",
  "phase.streaming": "Receiving the answer.",
  "phase.reconnecting": "The connection was lost. Reconnecting.",
  "phase.accepted": "The server is still working on {action}. Don't send it again.",
  "phase.queued": "We saved {action} and will keep trying.",
  "phase.offline": "You are offline. We saved {action} and will go on when you are back.",
  "phase.other": "Still working on {action}.",
  progress: "{percent}% done.",

  "state.succeeded": "{Action} went through.",
  "state.failed": "{Action} didn't go through.",
  "state.unknown": "We couldn't confirm {action}.",
  "state.cancelled": "{Action} was cancelled.",

  "next.fix_request": "Check the details and send it again.",
  "next.sign_in": "Sign in and try again.",
  "next.check_billing": "Check the plan and billing.",
  "next.try_later": "Try again later.",
  "next.check_status": "Don't send it again yet.",
  "next.regenerate": "Ask for a new answer.",

  "countdown.waiting": "Sending {action} in {wait}.",
  "countdown.backoff": "Trying again in {wait}.",
  "countdown.queued": "We saved {action} and will try again in {wait}.",
  "countdown.try_later": "Try again in {wait}.",
  "countdown.over": "You can try again now.",

  "wait.seconds": "{n} s",
  "wait.minutes": "{n} minutes",
  "wait.hours": "{n} hours",
  "wait.days": "{n} days",
};

export const enButtons: Buttons = {
  "button.fix_request": "Edit",
  "button.sign_in": "Sign in",
  "button.check_billing": "Check billing",
  "button.try_later": "Try again",
  "button.check_status": "Check status",
  "button.regenerate": "Regenerate",
  "label.progress": "Progress",
};
