import type { Status } from "../types/status.js";
import { en } from "./en.js";
import type { Wording } from "./keys.js";
import { languageOf } from "./language.js";
import { th } from "./th.js";
import { vi } from "./vi.js";

export type Facts = Pick<Status, "state" | "phase" | "reason" | "next" | "retryAt" | "progress">;

type Catalogue = Record<string, string | undefined>;

const CATALOGUES = { en, vi, th };

/** Rounds up, so that nobody is told to come back early. Only seconds can be 1, which spares most languages a plural. */
function inUnits(seconds: number): [unit: string, count: number] {
  if (seconds <= 90) return ["seconds", Math.ceil(seconds)];
  if (seconds <= 7200) return ["minutes", Math.ceil(seconds / 60)];
  return seconds <= 172_800 ? ["hours", Math.ceil(seconds / 3600)] : ["days", Math.ceil(seconds / 86_400)];
}

/** How much of a pending job is done, if that is known. Only all of it rounds to 100. */
export function percentOf({ state, progress }: Facts): number | undefined {
  if (state !== "pending" || typeof progress !== "number" || !(progress >= 0)) return undefined;
  return progress >= 1 ? 100 : Math.min(Math.round(progress * 100), 99);
}

/** What happened, whether the action went through, and what comes next. */
export function compose(facts: Facts, { locale, action, messages }: Wording): string {
  const { state, phase, reason, next, retryAt } = facts;
  const catalogue: Catalogue = CATALOGUES[languageOf(locale)];
  const say = (key: string): string | undefined => (messages as Catalogue | undefined)?.[key] ?? catalogue[key];
  const seconds = ((retryAt ?? 0) - Date.now()) / 1000;
  const countdown = (what: string | undefined): string | undefined =>
    seconds > 0 && seconds < Infinity ? say(`countdown.${what}`) : undefined;

  const cause = reason && (say(`reason.${reason}`) ?? say("reason.other"));
  const verdict = say(`state.${state}`);
  const isOver = next === "try_later" && retryAt && seconds <= 0;
  const step = countdown(next) ?? say(isOver ? "countdown.over" : `next.${next}`);
  const percent = percentOf(facts);
  const done = percent === undefined ? "" : say("progress");
  let sentences = [cause, verdict, step];
  if (state === "pending") sentences = [cause, countdown(phase) ?? say(`phase.${phase}`) ?? say("phase.other"), done];
  else if (state === "succeeded") sentences = [verdict, cause];
  // To "sign in and try again" could make it happen twice.
  else if (state === "unknown" && next === "sign_in") sentences = [cause, verdict, say("next.check_status")];
  // Part of the answer is on the screen, so "didn't go through" would be false.
  else if (next === "regenerate") sentences = [reason === "incomplete" ? "" : cause, say("reason.incomplete"), step];

  const name = action ?? say("action")!;
  return sentences
    .filter(Boolean)
    .join(" ")
    .replace(/\{(action|Action|wait|percent)\}/g, (_, placeholder: string) => {
      if (placeholder === "action") return name;
      if (placeholder === "Action") return name.charAt(0).toUpperCase() + name.slice(1);
      if (placeholder === "percent") return `${percent ?? 0}`;
      const [unit, count] = inUnits(seconds > 0 ? seconds : 0);
      return say(`wait.${unit}`)!.replace("{n}", `${count}`);
    });
}
