import { SCENES } from "../scenes.js";
import { timing } from "../timing.js";
import { seconds, setText, text } from "./language.js";
import { fromTemplate } from "./template.js";

/** @typedef {import("../drafts.js").Draft} Draft */

export const form = document.querySelector("form");
const choices = form.querySelector("#scenes div");

/** @type {(draft: Draft) => HTMLInputElement[]} */
const inputsOf = ({ app }) => [...form.querySelectorAll(`[data-app=${app}] input`)];

/** @type {(draft: Draft) => import("../drafts.js").Fields} */
export const readFields = (draft) => Object.fromEntries(inputsOf(draft).map(({ name, value }) => [name, value]));

/** @param {Draft} draft */
export function focusField(draft) {
  const inputs = inputsOf(draft);
  (inputs.find(({ value }) => !value.trim()) ?? inputs.at(-1)).focus();
}

/** @param {string} scene */
function createChoice(scene) {
  const choice = fromTemplate("choice");
  choice.querySelector("input").value = scene;
  choice.querySelector("span").dataset.text = `scene.${scene}`;
  choice.querySelector("span").textContent = text(`scene.${scene}`);
  return choice;
}

/** @param {Draft} draft */
export function drawForm(draft) {
  const { app, scene, typed, sent } = draft;
  if (choices.dataset.for !== app) choices.replaceChildren(...SCENES[app].map(createChoice));
  choices.dataset.for = app;
  form.elements.app.value = app;
  form.elements.scene.value = scene;

  const samples = { guest: "Mai", room: scene === "input" ? text("sample.room") : "12", prompt: text("sample.prompt") };
  for (const input of inputsOf(draft)) {
    const value = typed[input.name] ?? sent?.[input.name] ?? samples[input.name];
    if (input.value !== value) input.value = value;
  }
  for (const group of form.querySelectorAll("[data-app]")) group.hidden = group.dataset.app !== app;

  const times = {
    outage: seconds(timing.outageMs),
    limit: seconds(timing.rateLimitMs),
    job: seconds(timing.longJobMs),
  };
  setText(form.querySelector("#about"), text(`about.${scene}`, times));
  form.querySelector("#operator").hidden = scene !== "crash";
  setText(form.querySelector("#send"), text(`send.${app}`));
  setText(form.querySelector("#another"), text(`another.${app}`));
  form.querySelector("#another").disabled = !sent;
}
