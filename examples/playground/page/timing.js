/** @type {import("../timing.mjs").Timing} */
export const timing = await (await fetch("/api/timing")).json();
