// A hotel's front desk, with no UI framework: it turns each job's status into what a screen would show.

import { ResilientFetch, ResilientFetchError } from "resilient-fetch";

/** @typedef {{ state: string, next: string, message: string, button: string | undefined }} Screen */

/** @type {Record<string, string | undefined>} */
const BUTTONS = {
  fix_request: "Edit",
  sign_in: "Sign in",
  check_billing: "Billing",
  try_later: "Try again",
  check_status: "Check status",
  regenerate: "Regenerate",
};

export class FrontDesk {
  /** @type {Screen | undefined} */
  screen;
  answer = "";
  #client;
  #draftId = crypto.randomUUID();
  #leaving = new AbortController();

  /** @param {{ fetch?: typeof fetch }} [options] Tests give a scripted `fetch`. */
  constructor({ fetch } = {}) {
    this.#client = new ResilientFetch({
      fetch,
      deadlineMs: 30_000,
      lookup: "https://hotel.example/bookings/by-ref/{jobId}",
      onStatus: ({ state, next, message }) => (this.screen = { state, next, message, button: BUTTONS[next] }),
    });
  }

  /** @param {number} room */
  async book(room) {
    await this.#client.send("https://hotel.example/bookings", {
      method: "POST",
      body: JSON.stringify({ room }),
      jobId: this.#draftId,
      action: "your booking",
      signal: this.#leaving.signal,
    });
  }

  async checkBooking() {
    await this.#client.check(this.#draftId, { action: "your booking" });
  }

  /** @param {string} question */
  async ask(question) {
    this.answer = "";
    const events = this.#client.stream("https://hotel.example/concierge", {
      method: "POST",
      body: question,
      effect: "generate",
      action: "your question",
    });
    try {
      for await (const { data } of events) this.answer += data;
    } catch (error) {
      // The screen already says why.
      if (!(error instanceof ResilientFetchError)) throw error;
    }
  }

  leave() {
    this.#leaving.abort();
  }
}
