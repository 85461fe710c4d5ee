import { EventEmitter } from "node:events";
import { event, eventStream } from "./responses.mjs";

/**
 * What reached the server from one side for one draft. `applied` has each booking made, or each message billed.
 * @typedef {{ calls: number, lookups: number, applied: object[], firstCallAt?: number, acceptedAt?: number }} Tally
 */

const DRAFTS_KEPT = 1000;

/** @type {() => Tally} */
const newTally = () => ({ calls: 0, lookups: 0, applied: [] });

/** The server's own counts, so that the page need not take either side's word. */
export class Tallies {
  /** @type {Map<string, { naive: Tally, resilient: Tally }>} */
  #byDraft = new Map();
  #changes = new EventEmitter();

  /** @param {string} draftId */
  of(draftId) {
    if (!this.#byDraft.has(draftId)) this.#byDraft.set(draftId, { naive: newTally(), resilient: newTally() });
    if (this.#byDraft.size > DRAFTS_KEPT) this.#byDraft.delete(this.#byDraft.keys().next().value);
    return this.#byDraft.get(draftId);
  }

  /** @param {string} draftId */
  announce(draftId) {
    this.#changes.emit(`change ${draftId}`);
  }

  /**
   * An event stream of a draft's tallies: now, and after each change.
   * @param {string} draftId
   */
  watch(draftId) {
    let send;
    const events = new ReadableStream({
      start: (controller) => {
        send = () => controller.enqueue(event(this.of(draftId)));
        this.#changes.on(`change ${draftId}`, send);
        send();
      },
      cancel: () => void this.#changes.off(`change ${draftId}`, send),
    });
    return eventStream(events);
  }
}
