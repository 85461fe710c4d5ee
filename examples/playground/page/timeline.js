import { DEADLINE_MS } from "./limits.js";
import { text } from "./strings.js";

/** The axis runs past the deadline, to show what overruns it. */
const AXIS_MS = DEADLINE_MS * 1.25;

/** @typedef {{ phase: string, attempt?: number, start: number, end?: number, result?: number | null }} Step */

/** Attempts and waits as bars against the deadline. */
export class Timeline {
  /** @type {Step[]} */
  #steps = [];
  #origin = performance.now();
  #list;

  /** @param {HTMLOListElement} list */
  constructor(list) {
    this.#list = list;
    list.replaceChildren();
  }

  /** @type {(phase: string, attempt?: number) => void} */
  begin(phase, attempt) {
    const last = this.#steps.at(-1);
    if (last?.end === undefined && last?.phase === phase && last.attempt === attempt) return;
    this.end();
    this.#steps.push({ phase, attempt, start: this.#now() });
  }

  end() {
    const last = this.#steps.at(-1);
    if (last) last.end ??= this.#now();
  }

  /** @type {(attempt: number, httpStatus: number | undefined) => void} */
  note(attempt, httpStatus) {
    const step = this.#steps.findLast((other) => other.phase === "sending" && other.attempt === attempt);
    if (step) step.result ??= httpStatus ?? null;
  }

  draw() {
    for (const [index, { phase, attempt, start, end = this.#now(), result }] of this.#steps.entries()) {
      const template = document.querySelector("#step").content.firstElementChild;
      const row = this.#list.children[index] ?? this.#list.appendChild(template.cloneNode(true));
      const name = phase === "sending" ? `${text("step.sending")} ${attempt}` : text(`step.${phase}`);
      const outcome = result === undefined ? "" : ` · ${result ?? text("step.unanswered")}`;
      row.dataset.kind = result === null || result >= 400 ? "failed" : phase;
      row.querySelector(".label").textContent = name + outcome;
      row.querySelector(".time").textContent = `${((end - start) / 1000).toFixed(1)} s`;
      const { style } = row.querySelector(".bar");
      style.left = `${Math.min(start / AXIS_MS, 0.99) * 100}%`;
      style.width = `${((end - start) / AXIS_MS) * 100}%`;
    }
  }

  #now() {
    return performance.now() - this.#origin;
  }
}
