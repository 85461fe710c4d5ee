import type { Timers } from "../core/core.js";
import { host } from "./host.js";

type Timer = number | { ref(): unknown; unref(): unknown };

/** That of the call whose turn it is. */
let current: Alarm | undefined;
let lastId = 0;

/** Rust gets a number for each timer, and the timer itself stays with the call that set it. */
export const timers: Timers = {
  setTimeout: (callback, ms) => current?.set(callback, ms),
  clearTimeout: (id) => {
    if (current && current.id === id) current.clear();
  },
};

/** A call's one timer. */
export class Alarm {
  id: number | undefined;
  #timer: Timer | undefined;
  #keepsAlive = true;
  readonly #ring: (callback: () => void) => void;

  /** `ring` must call the callback, in the call's own turn. */
  constructor(ring: (callback: () => void) => void) {
    this.#ring = ring;
  }

  /** Any timer that Rust sets during `work` is this one. */
  static during(alarm: Alarm, work: () => void): void {
    const outer = current;
    current = alarm;
    try {
      work();
    } finally {
      current = outer;
    }
  }

  set(callback: () => void, ms: number): number {
    this.clear();
    this.#keepsAlive = true;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#ring(callback);
    }, ms);
    return (this.id = ++lastId);
  }

  keepProcessAlive(keep: boolean): void {
    const timer = this.#timer;
    if (keep === this.#keepsAlive || timer === undefined) return;
    this.#keepsAlive = keep;
    if (typeof timer === "number") host.Deno?.[keep ? "refTimer" : "unrefTimer"](timer);
    else timer[keep ? "ref" : "unref"]?.();
  }

  clear(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer as number);
    this.#timer = this.id = undefined;
  }
}
