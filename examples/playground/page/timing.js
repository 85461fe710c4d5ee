/** @type {import("../timing.mjs").Timing & { runId: string }} `runId` changes when the server restarts. */
export const timing = await (await fetch("/api/timing")).json();
