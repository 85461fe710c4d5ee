// A side's attempts and waits, as plain data that can be saved with its draft.

/**
 * Times are epoch milliseconds. A round is one press of a button, and has one deadline. `result` is the HTTP status of
 * an attempt, or `null` if it got none, and `endpoint` is 1 for the standby.
 * @typedef {{ phase: string, roundStart: number, start: number, end?: number, result?: number | null, endpoint?: number }} Step
 * @typedef {{ steps: Step[], roundStart?: number }} Timeline
 */

/** @type {(timeline: Timeline) => void} */
export function beginRound(timeline) {
  endStep(timeline);
  timeline.roundStart = Date.now();
}

/** @type {(timeline: Timeline, phase: string, start?: number) => void} */
export function beginStep(timeline, phase, start = Date.now()) {
  const last = timeline.steps.at(-1);
  if (last?.phase === phase && last.end === undefined && last.result === undefined) return;
  endStep(timeline, start);
  timeline.steps.push({ phase, roundStart: timeline.roundStart, start });
}

/** @type {(timeline: Timeline, end?: number) => void} */
export function endStep({ steps }, end = Date.now()) {
  const last = steps.at(-1);
  if (last) last.end ??= Math.max(end, last.start);
}

/** @type {(timeline: Timeline, httpStatus: number | undefined, endpoint?: number) => void} */
export function noteResult({ steps }, httpStatus, endpoint = 0) {
  const attempt = steps.findLast(({ phase }) => phase === "sending");
  if (attempt && attempt.result === undefined) Object.assign(attempt, { result: httpStatus ?? null, endpoint });
}
