import type { Status } from "../types/status.js";
import { en } from "./en.js";
import type { Wording } from "./keys.js";
import { languageOf } from "./language.js";
import { th } from "./th.js";
import { vi } from "./vi.js";

export type Facts = Pick<
  Status,
  "state" | "phase" | "reason" | "next" | "retryAt" | "progress" | "effect" | "possiblyBilled"
>;

type Catalogue = Record<string, string | undefined>;
type Say = (key: string, variant?: string) => string | undefined;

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

/** Finds the sentence for a key, in the closest wording that the app, or else the language, has. */
function phrasebook({ effect }: Facts, { locale, messages }: Wording): Say {
  const books: (Catalogue | undefined)[] = [messages, CATALOGUES[languageOf(locale)]];
  return (key, variant = effect) =>
    books.map((book) => book?.[`${key}.${variant}`] ?? book?.[key]).find((sentence) => sentence !== undefined);
}

/** What happened, whether the action went through, and what comes next. */
function sentencesFor(facts: Facts, say: Say, isAhead: boolean): (string | undefined)[] {
  const { state, phase, reason, next, retryAt, possiblyBilled = 0 } = facts;
  const countdown = (what: string | undefined): string | undefined => (isAhead ? say(`countdown.${what}`) : undefined);
  const cause = reason && (say(`reason.${reason}`) ?? say("reason.other"));
  if (state === "pending") {
    const doing = next === "sign_in" ? say(`phase.${phase}`, "paused") : (countdown(phase) ?? say(`phase.${phase}`));
    return [cause, doing ?? say("phase.other"), percentOf(facts) === undefined ? "" : say("progress")];
  }
  const billed = possiblyBilled > 1 ? "billed" : possiblyBilled === 1 ? "billed_once" : undefined;
  const verdict = say(`state.${state}`, billed);
  if (state === "succeeded") return [verdict, cause];
  // To "sign in and try again" could make it happen twice.
  if (state === "unknown" && next === "sign_in") return [cause, verdict, say("next.check_status")];
  // Part of the answer is on the screen, so "didn't go through" would be false.
  if (next === "regenerate") {
    const step = say("next.regenerate", isAhead ? "countdown" : undefined);
    return [reason === "incomplete" ? "" : cause, say("reason.incomplete", billed ?? "generate"), step];
  }
  const isOver = next === "try_later" && retryAt && retryAt <= Date.now();
  return [cause, verdict, countdown(next) ?? say(isOver ? "countdown.over" : `next.${next}`)];
}

export function compose(facts: Facts, wording: Wording): string {
  const say = phrasebook(facts, wording);
  const seconds = ((facts.retryAt ?? 0) - Date.now()) / 1000;
  const name = wording.action ?? say("action")!;
  return sentencesFor(facts, say, seconds > 0 && seconds < Infinity)
    .filter(Boolean)
    .join(" ")
    .replace(/\{(action|Action|wait|percent|billed)\}/g, (_, placeholder: string) => {
      if (placeholder === "action") return name;
      if (placeholder === "Action") return name.charAt(0).toUpperCase() + name.slice(1);
      if (placeholder === "percent") return `${percentOf(facts) ?? 0}`;
      if (placeholder === "billed") return `${facts.possiblyBilled ?? 0}`;
      const [unit, count] = inUnits(seconds > 0 ? seconds : 0);
      return say(`wait.${unit}`)!.replace("{n}", `${count}`);
    });
}
