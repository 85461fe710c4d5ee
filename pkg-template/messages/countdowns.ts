import type { Wording } from "./keys.js";

/** A status is plain data, so the wording of each recent countdown is kept here, under its text. */
export const countdowns: Map<string, Wording> = new Map();
