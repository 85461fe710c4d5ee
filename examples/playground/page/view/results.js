import "resilient-fetch/element";
import { drawChart } from "./chart.js";
import { labelOf } from "./label.js";
import { language, setText, text } from "./language.js";

/** @typedef {import("../drafts.js").Draft} Draft */

const TICK_MS = 100;

export const results = document.querySelector("#results");
const element = results.querySelector("resilient-status");
const sections = results.querySelectorAll(".side");
for (const section of sections) section.append(document.querySelector("#details").content.cloneNode(true));

let timer;

/**
 * Goes on drawing for as long as a bar is growing.
 * @param {Draft} draft
 */
function drawCharts(draft) {
  clearTimeout(timer);
  for (const section of sections) {
    // A queued job has no one deadline.
    const hasDeadline = !(section.id === "resilient" && draft.isQueued);
    const hasEndpoints = draft.scene === "failover";
    drawChart(section.querySelector(".chart"), draft[section.id].timeline, { hasDeadline, hasEndpoints });
  }
  const isRunning = draft.naive.state === "loading" || draft.resilient.status?.state === "pending";
  if (isRunning) timer = setTimeout(drawCharts, TICK_MS, draft);
}

/** @param {Draft} draft */
export function drawResults(draft) {
  const { id, app, sent, naive, resilient } = draft;
  setText(results.querySelector("#label"), labelOf(draft));
  setText(results.querySelector("#id"), text("id", { id: (resilient.status?.jobId ?? id).slice(0, 8) }));
  setText(results.querySelector("#naive .line"), text(`naive.${naive.state ?? "idle"}`));
  results.querySelector("#early").hidden = naive.state !== "done" || naive.timeline.steps.at(-1).result !== 202;
  results.querySelector("#resilient .line").hidden = Boolean(sent);
  element.setAttribute("locale", language());
  element.setAttribute("action", text(`action.${app}`));
  element.status = resilient.status;

  for (const section of sections) {
    const answer = section.querySelector(".answer");
    answer.lang = draft.language ?? language();
    setText(answer, draft[section.id].answer);
    for (const term of section.querySelectorAll("[data-term]")) setText(term, text(`${term.dataset.term}.${app}`));
  }
  drawCharts(draft);
}
