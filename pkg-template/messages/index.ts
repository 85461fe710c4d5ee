import { sharedState } from "../core/shared-state.js";
import { compose, type Facts } from "./compose.js";
import type { Wording } from "./keys.js";

export type { Wording };

/** A call that goes well says only two things, so the last of each is kept. */
const usual = new Map<string, Wording & { text: string; effect: Facts["effect"] }>();

/** A status is plain data, so the wording of each recent countdown is kept here, under its text. */
const countdowns = /* @__PURE__ */ sharedState("countdowns", () => new Map<string, Wording>());
const COUNTDOWNS_KEPT = 256;

function keepCountdown(text: string, { locale, action, messages }: Wording): void {
  countdowns.delete(text);
  countdowns.set(text, { locale, action, messages });
  if (countdowns.size > COUNTDOWNS_KEPT) countdowns.delete(countdowns.keys().next().value!);
}

/** Puts a status into words. With no `wording`, it gives the status's own message with its countdown up to date. */
export function messageFor(status: Facts & { readonly message?: string }, wording?: Wording): string {
  const { state, phase, reason, retryAt, effect, message } = status;
  if (!wording) {
    if (message === undefined) return compose(status, {});
    const original = retryAt && countdowns.get(message);
    if (!original) return message;
    keepCountdown(message, original);
    return compose(status, original);
  }
  const { locale, action, messages } = wording;
  const key = state === "pending" ? phase : state;
  if (!reason && !retryAt && !messages && (key === "sending" || key === "succeeded")) {
    let last = usual.get(key);
    if (!last || last.locale !== locale || last.action !== action || last.effect !== effect) {
      usual.set(key, (last = { locale, action, effect, text: compose(status, wording) }));
    }
    return last.text;
  }
  const text = compose(status, wording);
  if (retryAt) keepCountdown(text, wording);
  return text;
}
