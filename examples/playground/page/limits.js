// Short, so that a run takes seconds. Both sides get the same attempts and timeout; only one knows of a deadline.

export const DEADLINE_MS = 8000;
export const ATTEMPT_TIMEOUT_MS = 2000;
export const MAX_ATTEMPTS = 4;
export const WAIT_MS = 400;
export const OFFLINE_MS = 4000;
