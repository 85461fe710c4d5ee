/** The scenes of each app. The server's faults.mjs says what goes wrong in each. */
export const SCENES = {
  booking: ["silent", "outage", "crash", "rate", "input", "quota", "offline", "token", "long", "none"],
  chat: ["silent", "cut", "throttled", "resume", "failover", "rate", "quota", "none"],
};

/** @typedef {keyof typeof SCENES} App */

export const PRIMARY = `${location.origin}/api/primary`;
export const STANDBY = `${location.origin}/api/standby`;

/**
 * Where one side sends a draft, under either base URL.
 * @type {(draft: import("./drafts.js").Draft, side: "naive" | "resilient") => string}
 */
export const pathOf = ({ id, app, scene }, side) => `/${scene}/${side}/${id}/${app}`;
