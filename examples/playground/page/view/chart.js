// A timeline as bars against the deadline. Each round starts again from the left.

import { timing } from "../timing.js";
import { seconds, setText, text } from "./language.js";
import { fromTemplate } from "./template.js";

/** @typedef {import("../timeline.js").Step} Step */

/** The axis runs past the deadline, to show what overruns it. */
const SHORTEST_AXIS_MS = timing.deadlineMs * 1.25;

/** @type {(step: Step, steps: Step[], hasEndpoints: boolean) => string} */
function nameOf(step, steps, hasEndpoints) {
  if (step.phase !== "sending") return text(`step.${step.phase}`);
  const name = text("step.sending", { n: steps.filter(({ phase }) => phase === "sending").indexOf(step) + 1 });
  if (step.result === undefined) return name;
  const endpoint = hasEndpoints ? [text(step.endpoint ? "endpoint.standby" : "endpoint.primary")] : [];
  return [name, ...endpoint, step.result ?? text("step.unanswered")].join(" · ");
}

/** @type {(chart: HTMLElement, timeline: import("../timeline.js").Timeline, options: { hasDeadline: boolean, hasEndpoints: boolean }) => void} */
export function drawChart(chart, { steps }, { hasDeadline, hasEndpoints }) {
  const now = Date.now();
  const axisMs = Math.max(SHORTEST_AXIS_MS, ...steps.map(({ roundStart, end = now }) => end - roundStart));
  chart.hidden = steps.length === 0;
  chart.classList.toggle("timeless", !hasDeadline);
  chart.style.setProperty("--after-deadline", 1 - timing.deadlineMs / axisMs);
  setText(chart.querySelector(".axis"), text("deadline", { time: seconds(timing.deadlineMs) }));

  const list = chart.querySelector("ol");
  while (list.children.length > steps.length) list.lastElementChild.remove();
  for (const [index, step] of steps.entries()) {
    const { phase, roundStart, start, end = now, result } = step;
    const row = list.children[index] ?? list.appendChild(fromTemplate("step"));
    row.dataset.kind = result === null || result >= 400 ? "failed" : phase;
    row.classList.toggle("new-round", index > 0 && roundStart !== steps[index - 1].roundStart);
    setText(row.querySelector(".name"), nameOf(step, steps, hasEndpoints));
    setText(row.querySelector(".time"), seconds(end - start, 1));
    const { style } = row.querySelector(".bar");
    style.left = `${Math.min((start - roundStart) / axisMs, 0.98) * 100}%`;
    style.width = `${((end - start) / axisMs) * 100}%`;
  }
}
