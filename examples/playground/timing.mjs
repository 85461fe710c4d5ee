/** Short, so that a scene takes seconds. The page reads these too, and gives both sides the same attempts and timeout. */
export const TIMING = {
  deadlineMs: 8000,
  attemptTimeoutMs: 2000,
  maxAttempts: 4,
  waitMs: 400,
  workMs: 200,
  wordMs: 120,
  /** The silence before a connection drops. A browser loses what it has not read by then. */
  stallMs: 1000,
  rateLimitMs: 4000,
  /** As long as the deadline, so that the page gives up just as its button would find something. */
  outageMs: 8000,
  longJobMs: 6000,
};

/** @typedef {typeof TIMING} Timing */
