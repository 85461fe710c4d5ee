import { install } from "@sinonjs/fake-timers";

/** @type {(ms: number) => Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @type {(work: () => Promise<unknown>) => Promise<void>} `performance.now()` starts at 0. */
export async function onVirtualClock(work) {
  const clock = install({ now: Date.now(), toFake: ["setTimeout", "clearTimeout", "Date"], loopLimit: 1e7 });
  const start = clock.now;
  performance.now = () => clock.now - start;
  await Promise.all([work(), clock.runAllAsync()]);
  clock.uninstall();
  Reflect.deleteProperty(performance, "now");
}
