import { host, LONGEST_TIMER_MS } from "../driver/host.js";

type Timer = number | { ref(): unknown; unref(): unknown };

/** One timer. Ringing early is harmless, so it is reset only to bring it forward. */
export class Alarm {
  #timer: Timer | undefined;
  #at = Infinity;
  #keepsAlive = true;
  readonly #ring: () => void;

  constructor(ring: () => void) {
    this.#ring = () => {
      this.clear();
      ring();
    };
  }

  /** `at` is on the clock of `performance.now()`. */
  set(at: number): void {
    if (at >= this.#at) return;
    this.clear();
    this.#at = at;
    this.#keepsAlive = true;
    this.#timer = setTimeout(this.#ring, Math.min(Math.max(Math.ceil(at - performance.now()), 0), LONGEST_TIMER_MS));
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
    this.#timer = undefined;
    this.#at = Infinity;
  }
}
