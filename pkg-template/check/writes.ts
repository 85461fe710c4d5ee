// The rules of "Writes" in docs/protocol.md.

import { checkRunning } from "./lookups.js";
import type { Report } from "./report.js";
import { type Applied, describe, type Seen, type Server, Untestable } from "./server.js";

/** The first round opens the connections, so the later ones are the closer races. */
const [ROUNDS, COPIES] = [3, 8];

interface Race extends Omit<Applied, "answer"> {
  readonly answers: readonly Seen[];
  readonly successes: readonly Seen[];
}

const isReplay = ({ headers }: Seen): boolean => headers.get("idempotent-replayed") === "true";
/** A server may say that it did not keep the body. */
const isBodiless = ({ status, headers }: Seen): boolean =>
  status === 204 && headers.get("x-job-reason") === "incomplete";
export const isRefusal = ({ status }: Seen): boolean => status >= 400 && status < 500;

export async function checkWrites(server: Server, report: Report): Promise<Applied> {
  // The race comes first: a server may take this body only once, as with the last room.
  const races = [await race(server, report)];
  const { key, sentAt, answers, successes } = races[0]!;
  const answer = successes.find((it) => !isReplay(it) && !isBodiless(it)) ?? successes[0];
  if (!answer) throw new Untestable(whyNoSuccess(answers[0]!));

  const repeat = await server.write(key);
  const isSame = isBodiless(repeat) || successes.some((it) => it.status === repeat.status && it.text === repeat.text);
  report.judge("replay", isSame, `a repeat got ${describe(repeat)}, ${isSame ? "as" : "unlike"} the first answer`);
  report.judge(
    "replay-mark",
    isReplay(repeat),
    `a repeat had ${isReplay(repeat) ? "" : "no "}Idempotent-Replayed: true`,
  );
  const changed = await server.write(key, { body: changedBody(server.target.body) });
  report.judge("conflict", isRefusal(changed), `another body under a used key got ${describe(changed)}`);

  while (races.length < ROUNDS) races.push(await race(server, report));
  judgeRaces(races, isReplay(repeat), report);
  const unkeyed = await server.write(undefined);
  report.judge("missing-key", unkeyed.status === 400, `a write with no key got ${describe(unkeyed)}`);
  return { key, answer, sentAt };
}

async function race(server: Server, report: Report): Promise<Race> {
  const [key, sentAt] = [server.newKey(), performance.now()];
  let meanwhile: Promise<(report: Report) => void> | undefined;
  async function copy(): Promise<Seen> {
    const answer = await server.write(key);
    if (answer.status === 409 && server.target.lookup) await (meanwhile ??= checkRunning(server, key));
    return answer;
  }
  const answers = await Promise.all(Array.from({ length: COPIES }, copy));
  const successes = answers.filter(({ isOk, isPage }) => isOk && !isPage);
  // With no success, a 409 may have been the handler's own refusal.
  const held = successes.length > 0 ? answers.find(({ status }) => status === 409) : undefined;
  if (held) (await meanwhile)?.(report);
  const hasWait = held?.headers.has("retry-after") === true;
  if (held) report.judge("retry-after", hasWait, `a 409 had ${hasWait ? "" : "no "}Retry-After`);
  return { key, sentAt, answers, successes };
}

function judgeRaces(races: readonly Race[], marksReplays: boolean, report: Report): void {
  const textsOf = (answers: readonly Seen[]): number => new Set(answers.map(({ text }) => text)).size;
  const answersDiffer = textsOf(races.flatMap(({ successes }) => successes)) > 1;
  for (const { successes } of races.filter((it) => it.successes.length > 0)) {
    const fresh = marksReplays ? successes.filter((it) => !isReplay(it)).length : 0;
    const runs = Math.max(fresh, textsOf(successes.filter((it) => !isBodiless(it))));
    if (marksReplays || answersDiffer || successes.length === 1) {
      report.judge("concurrent", runs <= 1, `of ${COPIES} copies at once, ${runs} got an answer of its own`);
    }
  }
}

function whyNoSuccess(answer: Seen): string {
  const { status, isPage } = answer;
  if (status >= 300 && status < 400) return `the URL answered with a redirect (${status}), which is not followed`;
  if (status === 401 || status === 403) return `the write was refused with ${status}; give a credential with --header`;
  if (isPage) return `the URL answered ${status} with an HTML page, which a client may take for a login form`;
  return `the write got ${describe(answer)}; give a --body that the server accepts`;
}

/** Each value changes, since a server may compare only some. Their forms stay, so that a validator lets them by. */
function changedBody(body: string): string {
  const nextTo = (letter: string): string =>
    String.fromCharCode(letter.charCodeAt(0) + (/[9zZ]/.test(letter) ? -1 : 1));
  const changed = JSON.stringify(JSON.parse(body), (_, value: unknown) => {
    if (typeof value === "string") return value.replace(/[a-z\d](?=[^a-z\d]*$)/i, nextTo);
    return typeof value === "number" ? value + 1 : value;
  });
  return changed === JSON.stringify(JSON.parse(body))
    ? JSON.stringify({ ...Object(JSON.parse(body)), changed: true })
    : changed;
}

export async function checkRefusal(server: Server, body: string, report: Report): Promise<void> {
  const key = server.newKey();
  const refused = await server.write(key, { body });
  if (!isRefusal(refused)) throw new Untestable(`--refused-body got ${describe(refused)}, and not a 4xx`);
  if (server.target.lookup) {
    const found = await server.lookUp(key);
    report.judge("refusal", !found.isOk, `after a ${refused.status}, a look-up got ${describe(found)}`);
  }
  const corrected = await server.write(key);
  report.judge("release", corrected.isOk, `after a ${refused.status}, a corrected request got ${describe(corrected)}`);
}

export async function checkDoubt(server: Server, body: string, report: Report): Promise<void> {
  const key = server.newKey();
  const failed = await server.write(key, { body });
  if (failed.status < 500) throw new Untestable(`--failing-body got ${describe(failed)}, and not a 5xx`);
  const stateOf = ({ headers }: Seen): string | null => headers.get("x-job-state");
  if (stateOf(failed) === "failed") {
    for (const rule of ["doubt", "lookup-doubt"] as const)
      report.skip(rule, "the handler was rolled back, which leaves no doubt");
    return;
  }
  const repeat = await server.write(key, { body });
  const isHeld = repeat.status === 409 || isReplay(repeat) || stateOf(repeat) === "unknown";
  report.judge("doubt", isHeld, `after a ${failed.status}, a repeat got ${describe(repeat)}`);
  if (!server.target.lookup) return;
  const found = await server.lookUp(key);
  const givesNoVerdict = found.status !== 200 && found.status !== 404 && stateOf(found) !== "failed";
  report.judge("lookup-doubt", givesNoVerdict, `after a ${failed.status}, a look-up got ${describe(found)}`);
}
