// What the page shows of each request that was tried, kept through a reload.

import { timing } from "./timing.js";

/**
 * @typedef {{ guest?: string, room?: string, prompt?: string }} Fields
 * @typedef {{ answer: string, timeline: import("./timeline.js").Timeline }} Side
 *
 * @typedef {object} Draft
 * @property {string} id
 * @property {import("./scenes.js").App} app
 * @property {string} scene
 * @property {Fields} typed What the person has put in the form.
 * @property {Fields} [sent] What was last sent.
 * @property {string} [language] The one that it was sent in.
 * @property {boolean} [isQueued] The queue has it, so it goes no other way.
 * @property {Side & { state?: "loading" | "done" | "failed" | "lost" }} naive
 * @property {Side & { status?: import("resilient-fetch").Status }} resilient
 */

const saved = JSON.parse(sessionStorage.getItem("drafts") ?? "{}");

/** @type {Map<string, Draft>} A server that has restarted has none of the earlier bookings, so they go from here too. */
export const drafts = new Map(saved.runId === timing.runId ? saved.drafts : []);

/** Gets a `change` event for each `save`. */
export const draftEvents = new EventTarget();

export function save() {
  sessionStorage.setItem("drafts", JSON.stringify({ runId: timing.runId, drafts: [...drafts] }));
  draftEvents.dispatchEvent(new Event("change"));
}

/** @type {(start: Pick<Draft, "app" | "scene" | "typed">) => Draft} */
export function createDraft({ app, scene, typed }) {
  const newSide = () => ({ answer: "", timeline: { steps: [] } });
  const draft = { id: crypto.randomUUID(), app, scene, typed: { ...typed }, naive: newSide(), resilient: newSide() };
  drafts.set(draft.id, draft);
  return draft;
}
