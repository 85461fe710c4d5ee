import { setTimeout as sleep } from "node:timers/promises";

const TICK_MS = 50;

/**
 * Unlike one long timer, this follows a change to the timing while it waits.
 * @type {(isOver: () => boolean) => Promise<void>}
 */
export async function until(isOver) {
  while (!isOver()) await sleep(TICK_MS, undefined, { ref: false });
}
