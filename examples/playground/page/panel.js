import { Timeline } from "./timeline.js";

/** One side of one run: its answer, its timeline, and its ledger on the server. */
export class Panel {
  /** @type {string} */
  api;
  /** @type {Timeline} */
  timeline;
  #section;
  #signal;
  #readings = 0;

  /**
   * @param {HTMLElement} section
   * @param {import("./app.js").Run} run
   */
  constructor(section, { id, fault, signal }) {
    this.#section = section;
    this.#signal = signal;
    this.api = `/api/${section.id}-${id}/${fault}`;
  }

  /** @param {string} answer */
  showAnswer(answer) {
    if (!this.#signal.aborted) this.#section.querySelector(".answer").textContent = answer;
  }

  /**
   * Starts afresh, and keeps the panel up to date until `work` ends or another run begins.
   * @param {() => Promise<unknown>} work
   */
  async follow(work) {
    this.#section.dataset.progress = "running";
    this.timeline = new Timeline(this.#section.querySelector("ol"));
    this.showAnswer("");
    const timers = [setInterval(() => this.draw(), 50), setInterval(() => this.#readLedger(), 300)];
    await work().finally(() => timers.forEach(clearInterval));
    this.draw();
    await this.#readLedger();
    if (!this.#signal.aborted) this.#section.dataset.progress = "done";
  }

  draw() {
    if (!this.#signal.aborted) this.timeline?.draw();
  }

  async #readLedger() {
    const reading = ++this.#readings;
    const ledger = await fetch(`${this.api}/ledger`).then(
      (response) => response.json(),
      () => ({}),
    );
    if (reading !== this.#readings || this.#signal.aborted) return;
    for (const cell of this.#section.querySelectorAll("dd")) cell.textContent = ledger[cell.dataset.count] ?? "?";
    this.#section.querySelector("[data-count=applied]").classList.toggle("duplicated", ledger.applied > 1);
  }
}
